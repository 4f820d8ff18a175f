"""Two agents on the OpenAI Agents SDK. Serve it with: uvicorn --app-dir THIS_FOLDER engine:engine"""

import json

from agents import Agent, Runner, StopAtTools, function_tool, set_tracing_disabled
from handoff_client import AsyncTurn, Engine, Offer
from scripted import model_for

set_tracing_disabled(True)  # Or the SDK would send each run to OpenAI.
engine = Engine()


@engine.agent
async def triage(turn: AsyncTurn) -> Offer | str:
    offers: list[Offer] = []

    @function_tool
    def request_refund(amount: float, reason: str) -> str:
        """Pass a refund to billing. That ends your work."""
        offers.append(Offer("billing", {"amount": amount, "reason": reason}))
        return "Requested."

    agent = Agent(
        name="Triage",
        instructions="Answer the customer. If they ask for money back, request a refund.",
        model=model_for(turn),
        tools=[request_refund],
        tool_use_behavior=StopAtTools(stop_at_tool_names=["request_refund"]),
    )
    run = await Runner.run(agent, turn.context)
    return offers[0] if offers else run.final_output


@engine.agent
async def billing(turn: AsyncTurn) -> str:
    @function_tool
    async def pay_refund() -> str:
        """Pay the refund that was approved."""
        # The amount is the one that a rule or a person accepted, so the model cannot choose another.
        paid = {"amount": turn.context["amount"]}
        await turn.session.log("refund.paid", paid, idempotency_key=f"refund-{turn.handoff_id}")
        return f"Paid {paid['amount']:.2f}."

    agent = Agent(
        name="Billing",
        instructions="Pay the refund, and tell the customer.",
        model=model_for(turn),
        tools=[pay_refund],
    )
    return (await Runner.run(agent, json.dumps(turn.context))).final_output

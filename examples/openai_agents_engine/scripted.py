"""Stands in for a model, so that the example needs no key. For a real one, return its name."""

import re

from agents.testing import ModelCall, ModelStep, ScriptedModel, assistant_message, function_call
from handoff_client import AsyncTurn


def model_for(turn: AsyncTurn) -> ScriptedModel:
    if turn.agent == "triage":
        return ScriptedModel([ModelStep.respond(read_the_message)])
    return ScriptedModel([[function_call("pay_refund", {}, call_id="1")], ModelStep.respond(confirm)])


def read_the_message(call: ModelCall) -> list:
    message = call.input[0]["content"]
    if amount := re.search(r"refund\D*(\d+(\.\d+)?)", message, re.IGNORECASE):
        return [function_call("request_refund", {"amount": float(amount[1]), "reason": message}, call_id="1")]
    return [assistant_message("Thank you for your message.")]


def confirm(call: ModelCall) -> list:
    return [assistant_message(f"{call.input[-1]['output']} We are sorry for the trouble.")]

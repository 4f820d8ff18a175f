"""Three agents that write release notes, as a LangGraph graph. One run of it is one agent's turn.

Each agent is a plain function, so no model key is needed. A model's call would go in its place.
"""

from dataclasses import dataclass
from typing import TypedDict
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx
import pygit2
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import RetryPolicy

NOTES = "RELEASE_NOTES.md"
BRANCH = "refs/heads/release-notes"


class Turn(TypedDict, total=False):
    start: dict  # The body of agent/start.
    offer: dict  # What the agent hands on, if anything.
    outcome: str


@dataclass
class Session:
    """Handoff's routes for the engine, as one turn calls them."""

    http: httpx.AsyncClient
    project_id: str
    session_id: str
    activation_id: str

    async def post(self, route: str, step: str, **body) -> dict:
        # The key comes from the activation's id, so a step that runs again gets its first result.
        response = await self.http.post(
            f"/internal/sessions/{self.session_id}/{route}",
            json={"projectId": self.project_id, **body},
            headers={"Idempotency-Key": f"{self.activation_id}:{step}"},
        )
        return response.raise_for_status().json()

    async def report(self, ending: str, **body) -> None:
        await self.post(f"activations/{self.activation_id}/{ending}", ending, **body)

    async def log(self, step: str, agent: str, type: str, **payload) -> dict:
        return await self.post("events", step, type=type, actorKind="agent", actorId=agent, payload=payload)


def repository_of(start: dict) -> pygit2.Repository:
    return pygit2.Repository(url2pathname(urlsplit(start["repository"]["url"]).path))


async def planner(turn: Turn, runtime: Runtime[Session]) -> Turn:
    """Makes a rule of each change, and a story that covers them: that is what the auto-accept asks for."""
    session, rules = runtime.context, []
    for number, change in enumerate(turn["start"]["context"]["changes"]):
        rule = await session.log(f"rule-{number}", "planner", "artifact.business_rule", title=change)
        rules.append(rule["id"])
    story = await session.post("stories", "story", title="Write the release notes", businessRuleIds=rules)
    return {"offer": {"toAgent": "writer", "artifactId": story["id"]}}


def writer(turn: Turn) -> Turn:
    """Commits the notes. The repository is there, because Handoff makes it before it starts this agent."""
    repository = repository_of(turn["start"])
    text = "# Release notes\n\n" + "".join(f"- {change}\n" for change in turn["start"]["context"]["changes"])
    base = repository.head.peel(pygit2.Commit)
    tip = repository.references[BRANCH].peel(pygit2.Commit) if BRANCH in repository.references else base
    files = repository.TreeBuilder(tip.tree)
    files.insert(NOTES, repository.create_blob(text.encode()), pygit2.enums.FileMode.BLOB)
    commit, author = tip.id, pygit2.Signature("Writer", "writer@example.invalid")
    if (tree := files.write()) != tip.tree_id:
        commit = repository.create_commit(BRANCH, author, author, "Write the release notes", tree, [tip.id])
    return {"offer": {"toAgent": "reviewer", "artifactId": str(commit)}}


async def reviewer(turn: Turn, runtime: Runtime[Session]) -> Turn:
    """Reads the commit that it was handed, and reports which changes the notes leave out."""
    start = turn["start"]
    text = repository_of(start)[start["artifactId"]].tree[NOTES].data.decode()
    missing = [change for change in start["context"]["changes"] if change not in text]
    await runtime.context.report("complete", output={"approved": not missing, "missing": missing})
    return {"outcome": f"The notes leave out {missing}." if missing else "The notes name every change."}


async def hand_off(turn: Turn, runtime: Runtime[Session]) -> Turn:
    """The agent's turn ends with its offer: both happen, or neither."""
    start = turn["start"]
    offer = {"fromAgent": start["agent"], "context": start["context"], **turn["offer"]}
    offer |= {"activationId": start["activationId"], "completes": True}
    return {"outcome": (await runtime.context.post("handoffs", "offer", **offer))["message"]}


AGENTS = {"planner": planner, "writer": writer, "reviewer": reviewer}

builder = StateGraph(Turn, context_schema=Session)
for name, node in {**AGENTS, "hand_off": hand_off}.items():
    builder.add_node(name, node, retry_policy=RetryPolicy(max_attempts=8))
builder.add_conditional_edges(START, lambda turn: turn["start"]["agent"], list(AGENTS))
builder.add_edge("planner", "hand_off")
builder.add_edge("writer", "hand_off")
builder.add_edge("reviewer", END)
graph = builder.compile()

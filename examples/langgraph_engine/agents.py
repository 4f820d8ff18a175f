"""Three agents that write release notes, as a LangGraph graph. One run of it is one agent's turn.

Each agent is a plain function, so no model key is needed. A model's call would go in its place.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import TypedDict

import pygit2
from handoff_client import AsyncTurn, Offer
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

NOTES = "RELEASE_NOTES.md"
BRANCH = "release-notes"


class State(TypedDict, total=False):
    agent: str
    changes: list[str]
    result: Offer | dict  # What the agent hands on, or else its output.


class Origin(pygit2.RemoteCallbacks):
    def credentials(self, url: str, username: str | None, allowed: int) -> pygit2.UserPass:
        key = os.environ.get("HANDOFF_ENGINE_KEY") or os.environ["HANDOFF_SERVICE_TOKEN"]
        return pygit2.UserPass("engine", key)

    def push_update_reference(self, name: str, refusal: str | None) -> None:
        if refusal:
            raise ValueError(f"The push to {name} was refused: {refusal}")


@contextmanager
def clone_for(turn: AsyncTurn) -> Iterator[pygit2.Repository]:
    # The engine's key is for Handoff's own repositories alone.
    if not (turn.repository and turn.repository.provider == "local"):
        raise ValueError("This agent needs a local repository.")
    with TemporaryDirectory() as folder:
        yield pygit2.clone_repository(turn.repository.clone_url, folder, bare=True, callbacks=Origin())


async def planner(state: State, runtime: Runtime[AsyncTurn]) -> State:
    """Makes a rule of each change, and a story that covers them: that is what the auto-accept asks for."""
    turn = runtime.context
    rules = [await turn.session.add_business_rule(change) for change in state["changes"]]
    story = await turn.session.add_story("Write the release notes", rules)
    return {"result": Offer("writer", turn.context, artifact_id=story.id)}


def writer(state: State, runtime: Runtime[AsyncTurn]) -> State:
    """Pushes the notes. The repository is there, because Handoff makes it before it starts this agent."""
    text = "# Release notes\n\n" + "".join(f"- {change}\n" for change in state["changes"])
    with clone_for(runtime.context) as clone:
        tip = (clone.branches.get(f"origin/{BRANCH}") or clone.head).peel(pygit2.Commit)
        files = clone.TreeBuilder(tip.tree)
        files.insert(NOTES, clone.create_blob(text.encode()), pygit2.enums.FileMode.BLOB)
        commit, author, ref = (
            tip.id,
            pygit2.Signature("Writer", "writer@example.invalid"),
            f"refs/heads/{BRANCH}",
        )
        if (tree := files.write()) != tip.tree_id:
            commit = clone.create_commit(ref, author, author, "Write the release notes", tree, [tip.id])
            clone.remotes["origin"].push([ref], callbacks=Origin())
    return {"result": Offer("reviewer", runtime.context.context, artifact_id=str(commit))}


def reviewer(state: State, runtime: Runtime[AsyncTurn]) -> State:
    """Reads the commit that it was handed, and says which changes the notes leave out."""
    turn = runtime.context
    with clone_for(turn) as clone:
        text = clone[turn.artifact_id].tree[NOTES].data.decode()
    missing = [change for change in state["changes"] if change not in text]
    return {"result": {"approved": not missing, "missing": missing}}


AGENTS = {"planner": planner, "writer": writer, "reviewer": reviewer}

builder = StateGraph(State, context_schema=AsyncTurn)
for name, node in AGENTS.items():
    builder.add_node(name, node)
builder.add_conditional_edges(START, lambda state: state["agent"], list(AGENTS))
graph = builder.compile()

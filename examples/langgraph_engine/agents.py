"""Three agents that write release notes, as a LangGraph graph. One run of it is one agent's turn.

Each agent is a plain function, so no model key is needed. A model's call would go in its place.
"""

from typing import TypedDict
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pygit2
from handoff_client import AsyncTurn, Offer
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

NOTES = "RELEASE_NOTES.md"
BRANCH = "refs/heads/release-notes"


class State(TypedDict, total=False):
    agent: str
    changes: list[str]
    result: Offer | dict  # What the agent hands on, or else its output.


def repository_of(turn: AsyncTurn) -> pygit2.Repository:
    if not (turn.repository and turn.repository.provider == "local"):
        raise ValueError("This agent needs a local repository.")
    return pygit2.Repository(url2pathname(urlsplit(turn.repository.url).path))


async def planner(state: State, runtime: Runtime[AsyncTurn]) -> State:
    """Makes a rule of each change, and a story that covers them: that is what the auto-accept asks for."""
    turn = runtime.context
    rules = [await turn.session.add_business_rule(change) for change in state["changes"]]
    story = await turn.session.add_story("Write the release notes", rules)
    return {"result": Offer("writer", turn.context, artifact_id=story.id)}


def writer(state: State, runtime: Runtime[AsyncTurn]) -> State:
    """Commits the notes. The repository is there, because Handoff makes it before it starts this agent."""
    repository = repository_of(runtime.context)
    text = "# Release notes\n\n" + "".join(f"- {change}\n" for change in state["changes"])
    base = repository.head.peel(pygit2.Commit)
    tip = repository.references[BRANCH].peel(pygit2.Commit) if BRANCH in repository.references else base
    files = repository.TreeBuilder(tip.tree)
    files.insert(NOTES, repository.create_blob(text.encode()), pygit2.enums.FileMode.BLOB)
    commit, author = tip.id, pygit2.Signature("Writer", "writer@example.invalid")
    if (tree := files.write()) != tip.tree_id:
        commit = repository.create_commit(BRANCH, author, author, "Write the release notes", tree, [tip.id])
    return {"result": Offer("reviewer", runtime.context.context, artifact_id=str(commit))}


def reviewer(state: State, runtime: Runtime[AsyncTurn]) -> State:
    """Reads the commit that it was handed, and says which changes the notes leave out."""
    turn = runtime.context
    text = repository_of(turn)[turn.artifact_id].tree[NOTES].data.decode()
    missing = [change for change in state["changes"] if change not in text]
    return {"result": {"approved": not missing, "missing": missing}}


AGENTS = {"planner": planner, "writer": writer, "reviewer": reviewer}

builder = StateGraph(State, context_schema=AsyncTurn)
for name, node in AGENTS.items():
    builder.add_node(name, node)
builder.add_conditional_edges(START, lambda state: state["agent"], list(AGENTS))
graph = builder.compile()

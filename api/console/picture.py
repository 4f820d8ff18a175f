"""A session as boxes and arrows. Each agent and task has one box, so a loop leads back to where it began.

Boxes are placed in the order in which they appeared, so a new one moves none.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from uuid import UUID

from api.console import sentences
from domain.handoffs import Actor, Status
from domain.lifecycle import LIVE
from domain.offers import NO_AGENT_YET
from domain.pipeline import Pipeline
from domain.wire import Wire
from store.console.session import Run

_GLIMPSE = 80


class Box(Wire):
    """With no card, it is only where work came from: a person, or an agent that was not started here."""

    name: str
    task: str | None
    column: int
    row: int
    # The rest is of its latest round.
    card_id: UUID | None = None
    rounds: int = 0
    state: str | None = None
    stuck: bool = False
    started_at: datetime | None = None
    ended_at: datetime | None = None
    output: str | None = None
    is_latest: bool = False


class Arrow(Wire):
    # Places in the list of boxes.
    source: int
    target: int
    times: int
    # Some offer along it was accepted.
    taken: bool


class Picture(Wire):
    boxes: list[Box]
    arrows: list[Arrow]
    is_partial: bool


@dataclass
class _Place:
    index: int
    name: str
    task: str | None
    column: int
    row: int
    runs: list[Run] = field(default_factory=list)


def with_makers(pipeline: Pipeline, runs: Sequence[Run]) -> Iterator[tuple[Run, Run | None]]:
    """Each with the run that handed to it: the one it completed, or else its source's latest."""
    begun: list[Run] = []
    for run in runs:
        source = pipeline.lead_of(run.from_agent) or run.from_agent
        theirs = [each for each in reversed(begun) if each.agent == source]
        likeliest = max(
            theirs,
            key=lambda each: (each.activation_id == run.completes, each.task == run.task),
            default=None,
        )
        yield run, likeliest
        begun += [run] if run.activation_id else []


def draw(pipeline: Pipeline, runs: Sequence[Run], *, is_partial: bool) -> Picture:
    places: dict[tuple[str, str | None], _Place] = {}
    arrows: dict[tuple[int, int], list[Run]] = {}

    def place(key: str, name: str, task: str | None, after: _Place | None = None) -> _Place:
        if (key, task) not in places:
            column, row = (after.column + 1, after.row) if after else (0, 0)
            taken = {each.row for each in places.values() if each.column == column}
            free = next(each for each in count(row) if each not in taken)
            places[key, task] = _Place(len(places), name, task, column, free)
        return places[key, task]

    for run, maker in with_makers(pipeline, runs):
        if maker:
            source = places[maker.agent, maker.task]
        elif run.from_agent == NO_AGENT_YET and run.manual:
            person = sentences.name_of(pipeline, Actor(**run.starter)) if run.starter else "A person"
            source = place(f"\n{person}", person, None)  # No agent's id has a line break.
        else:
            source = place(run.from_agent, pipeline.name_of(run.from_agent), None)
        target = place(run.agent, pipeline.name_of(run.agent), run.task, source)
        target.runs.append(run)
        if source is not target:
            arrows.setdefault((source.index, target.index), []).append(run)
    return Picture(
        boxes=[_box(each, runs[-1]) for each in places.values()],
        arrows=[
            Arrow(
                source=source,
                target=target,
                times=len(along),
                taken=any(each.activation_id for each in along),
            )
            for (source, target), along in arrows.items()
        ],
        is_partial=is_partial,
    )


def _box(place: _Place, newest: Run) -> Box:
    where = Box(name=place.name, task=place.task, column=place.column, row=place.row)
    if not place.runs:
        return where
    # An offer that came to nothing does not hide the work that was done.
    rounds = [each for each in place.runs if each.activation_id or each.state == Status.OFFERED]
    run = (rounds or place.runs)[-1]
    latest = {
        "card_id": run.id,
        "rounds": len(rounds),
        "state": run.state,
        "stuck": run.stuck,
        "started_at": run.started_at,
        "ended_at": None if run.state in LIVE else run.updated_at,
        "output": _glimpse(run.output) if run.has_output else None,
        "is_latest": place.runs[-1] is newest,
    }
    return where.model_copy(update=latest)


def _glimpse(output: str | None) -> str:
    if output is None:
        return "A long output"

    def text(value: object) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    value = json.loads(output)
    parts = [f"{name}: {text(each)}" for name, each in value.items()] if isinstance(value, dict) else []
    return " ".join((", ".join(parts) or text(value)).split())[:_GLIMPSE]

"""Records in each state, reached by the life cycle's own rules."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from uuid import uuid4

import pytest

from domain import activations as rules
from domain import decisions
from domain.decisions import Decision
from domain.errors import Refusal
from domain.handoffs import ENGINE, Actor, Status
from domain.offers import Offer
from domain.pipeline_check import parse_pipeline
from domain.records import Activation, Facts, Log, Notify, Person, Rivals
from domain.roles import Role

PIPELINE = parse_pipeline((files("domain") / "default_pipeline.toml").read_text())
NOW = datetime(2030, 1, 1, tzinfo=UTC)
FACTS = Facts(PIPELINE, NOW, uuid4(), uuid4(), session_open=True, opener="opener", has_repository=False)
ANN, BOB, PO = Actor.user("ann"), Actor.user("bob"), Actor.agent("po")
NO_RIVALS = Rivals()


def request(to="staff", source="po", **more):
    where = {"project_id": FACTS.project_id, "session_id": FACTS.session_id}
    return Offer(**where | more, from_agent=source, to_agent=to)


def offering(to="staff", by=PO, replaces=None, facts=FACTS, **more):
    handoff, effects = decisions.offer(
        facts, request(to, **more), id := uuid4(), f"handoff-{id}", by, replaces
    )
    return replace(handoff, people=dict.fromkeys(("ann", "bob"), Person(Role.DEVELOPER))), effects


def offered(to="staff", **more):
    return offering(to, **more)[0]


def decided(handoff, status, by=ANN):
    return handoff.after(decisions.decide(handoff, Decision(status, by, "api", None), NO_RIVALS))


def accepted(to="staff", **more):
    return decided(offered(to, **more), Status.ACCEPTED)


def active(to="staff", **more):
    handoff = accepted(to, **more)
    return handoff.after(rules.activate(handoff.activation))


def failed(by=ENGINE, to="staff"):
    handoff = accepted(to)
    return handoff.after(rules.fail_start(handoff.activation, by, "No."))


def under(handoff, **facts):
    """The same handoff, read when these facts hold."""
    facts = replace(handoff.facts, **facts)
    return replace(
        handoff, facts=facts, activation=handoff.activation and replace(handoff.activation, facts=facts)
    )


def later(handoff, seconds):
    return under(handoff, now=handoff.facts.now + timedelta(seconds=seconds))


def logged(effects):
    return [each.type for each in effects if isinstance(each, Log)]


def entry(effects):
    [only] = [each for each in effects if isinstance(each, Log)]
    return only


def notified(effects):
    return [each.type for each in effects if isinstance(each, Notify)]


def activations(effects):
    return [each for each in effects if isinstance(each, Activation)]


def refusal(rule, *arguments):
    with pytest.raises(Refusal) as refused:
        rule(*arguments)
    return refused.value.problem.reason

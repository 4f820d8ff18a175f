"""Random lives of handoffs on real Postgres, checked at each step against a small model of the contract."""

import asyncio
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from uuid import uuid4

import uvloop
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import text

from domain import activations as rules
from domain import decisions, proofs
from domain.backlog import NewStory
from domain.errors import Refusal
from domain.events import BUSINESS_RULE, NewEvent
from domain.handoffs import ENGINE, Actor, Address, Stage, Status
from domain.offers import Offer
from domain.repositories import Location
from domain.roles import Role
from domain.signals import Signal
from lifecycle import backlog, deciding, ending, judging, offering, steps, teams
from service import pipeline_file
from store import activations, events, handoffs, members, sessions
from store.database import Database
from store.paging import Window

LOG = text("SELECT seq, type, actor, payload FROM events WHERE session_id = :session ORDER BY seq")
SECRET = "s" * 32
AGENTS = st.sampled_from(["arquiteto", "staff"])
PICK = st.integers(0, 3)
UNDER_WAY = ("provisioning", "activating")
LIVE = (*UNDER_WAY, "active")


class Modelled:
    def __init__(self, answer):
        self.id, self.session, self.agent, self.artifact = (
            answer.id,
            answer.session_id,
            answer.to_agent,
            answer.artifact_id,
        )
        self.workflow, self.source = answer.workflow_id, answer.from_agent
        self.state, self.decider, self.retried, self.halted = "offered", None, None, False
        self.facts = ["handoff.offered"]

    def moves(self, state, fact=None):
        self.state = state
        self.facts.append(fact or f"handoff.{state}")


class LifeCycle(RuleBasedStateMachine):
    def __init__(self, runner, database):
        super().__init__()
        self.run = run = lambda *work: runner.run(database.write(*work))
        self.judge = lambda request: runner.run(judging.judge(database, self.project, request.id))
        workspace = run(teams.create_workspace, "w", "ann")
        self.project = run(teams.create_project, workspace.id, "p", "ann").id
        for user, role in (("a", Role.DEVELOPER), ("b", Role.DEVELOPER), ("viewer", Role.VIEWER)):
            run(members.set_project_role, self.project, user, role)
        self.sessions = [run(sessions.create, self.project, "ann", None).id for _ in range(4)]
        self.closed, self.handoffs, self.has_repository, self.covered = set(), [], False, False
        self.steps_begun, self.signals_sent, self.last_started = [], [], {}

    def act(self, handoff, status, user, by_signal):
        """The reason for which it was refused, if it was."""
        if by_signal:
            return self.signal(handoff, {"accepted": "accept", "rejected": "reject"}[status], user)
        try:
            if status:
                after = self.run(
                    deciding.by_person,
                    self.address(handoff),
                    decisions.Decision(status, Actor.user(user), "api"),
                )
                decisions.require_decided(after, status, Actor.user(user))
            else:
                self.run(deciding.retry_handoff, self.address(handoff), user, None)
        except Refusal as refusal:
            return refusal.problem.reason

    def signal(self, handoff, name, user=None):
        proof = (
            {"proof": proofs.sign(SECRET, handoff.workflow, name, user, datetime.now(UTC))} if user else {}
        )
        signal = Signal.received(str(len(self.signals_sent)), None, name, (proof,))
        self.signals_sent.append((handoff, signal))
        before = len(self.log(handoff.session))
        self.run(deciding.by_signals, handoff.workflow, [signal], SECRET)
        for event in self.log(handoff.session)[before:]:
            if event.type == "handoff.decision_refused":
                handoff.facts.append(event.type)
                return event.payload["reason"]
        return None

    def log(self, session):
        return self.run(events.after, session, Window(limit=1000)).items

    def find(self, agent, *states):
        found = (each for each in self.handoffs if each.agent == agent and each.state in states)
        return next((each for each in found if each.session not in self.closed), None)

    def pick(self, index):
        return self.handoffs[-1 - index % len(self.handoffs)]

    def address(self, handoff):
        return Address(self.project, handoff.session, handoff.id)

    def begins(self, handoff):
        self.last_started[handoff.agent] = handoff
        return "provisioning" if handoff.agent == "arquiteto" and not self.has_repository else "activating"

    @precondition(lambda self: not self.covered)
    @rule()
    def cover_the_backlog(self):
        stated = {"type": BUSINESS_RULE, "actor_kind": "agent", "actor_id": "po", "payload": {"title": "r"}}
        rule = self.run(
            backlog.add_event, self.project, self.sessions[0], NewEvent(project_id=self.project, **stated)
        )
        story = NewStory(project_id=self.project, title="s", business_rule_ids=[rule.id])
        self.run(backlog.add_story, self.project, self.sessions[0], story)
        self.covered = True

    @rule(
        index=PICK,
        source=st.sampled_from(["po", "qa"]),
        agent=AGENTS,
        artifact=st.sampled_from([None, "a", "b"]),
        if_absent=st.booleans(),
    )
    def offer(self, index, source, agent, artifact, if_absent):
        session, pending = self.sessions[index], self.find(agent, "offered")
        where = {"project_id": self.project, "session_id": session}
        offer = Offer(
            **where, from_agent=source, to_agent=agent, artifact_id=artifact, only_if_absent=if_absent
        )
        request, record = self.run(offering.by_agent, uuid4(), offer)
        if session in self.closed or self.find(agent, *LIVE):
            assert request.refusal.reason == (
                "sessao_encerrada" if session in self.closed else "agente_ja_ativo"
            )
            return
        if pending and (if_absent or (pending.session == session and artifact in (None, pending.artifact))):
            assert (request.outcome, record.id) == ("ja_oferecido", pending.id)
        else:
            assert request.outcome == ("substituiu_oferta" if pending else "criado")
            if pending:
                pending.moves("superseded")
            self.handoffs.append(pending := Modelled(offering.answer(request, record)))
        own = (source, pending.source, agent, pending.session) == ("po", "po", "arquiteto", session)
        assert self.judge(request)[0].verdict.accepted == (own and self.covered)
        if own and self.covered:
            pending.moves(self.begins(pending), "handoff.accepted")
            SEEN["automatically"] += 1

    @precondition(lambda self: self.handoffs)
    @rule(
        index=PICK,
        status=st.sampled_from([Status.ACCEPTED] * 3 + [Status.REJECTED]),
        user=st.sampled_from(["a", "a", "b", "viewer"]),
        by_signal=st.booleans(),
    )
    def decide(self, index, status, user, by_signal):
        handoff = self.pick(index)
        reason, repeats = self.act(handoff, status, user, by_signal), handoff.decider == (status, user)
        if user == "viewer":
            assert reason == "insufficient_role"
        elif handoff.session in self.closed:
            assert reason == (None if repeats and by_signal else "sessao_encerrada")
        elif handoff.state != "offered":
            assert reason == (None if repeats else "handoff_not_offered")
        else:
            assert reason is None
            handoff.decider = (status, user)
            handoff.moves(self.begins(handoff) if status == Status.ACCEPTED else status, f"handoff.{status}")
            SEEN["by signal"] += by_signal

    @precondition(lambda self: self.signals_sent)
    @rule(index=PICK)
    def an_old_signal_comes_again(self, index):
        handoff, signal = self.signals_sent[-1 - index % len(self.signals_sent)]
        self.run(deciding.by_signals, handoff.workflow, [signal], SECRET)

    @precondition(lambda self: self.handoffs)
    @rule(index=PICK, by=st.sampled_from(["ann", "operator"]))
    def retry(self, index, by):
        handoff = self.pick(index)
        reason = self.signal(handoff, "retry") if by == "operator" else self.act(handoff, None, by, False)
        if handoff.session in self.closed:
            assert reason == "sessao_encerrada"
        elif handoff.state != "failed":
            repeats = handoff.retried == by and handoff.state != "stopped"
            assert reason == (None if repeats else "handoff_not_failed")
        elif by == "operator" and handoff.halted:
            assert reason == "handoff_stopped"
        elif self.find(handoff.agent, *LIVE):
            assert reason == "agente_ja_ativo"
        elif self.last_started[handoff.agent] is not handoff:
            assert reason == "later_activation"
        else:
            if pending := self.find(handoff.agent, "offered"):
                pending.moves("superseded")
            handoff.retried, handoff.halted = by, False
            handoff.moves(self.begins(handoff), "handoff.retried")
            self.run(steps.refresh, handoff.workflow)

    @precondition(lambda self: any(each.state in UNDER_WAY for each in self.handoffs))
    @rule(index=PICK, taken=st.booleans())
    def step(self, index, taken):
        waiting = [each for each in self.handoffs if each.state in UNDER_WAY]
        handoff = waiting[index % len(waiting)]
        # As the step does, it settles a stop first.
        self.run(ending.record_stop_answer, self.run(handoffs.get, handoff.id).activation.id, index > 1)
        activation = self.run(handoffs.work, handoff.workflow).activation
        self.steps_begun.append(activation)
        self.record(activation, taken)
        if handoff.state == "provisioning":
            handoff.state = "activating"
            handoff.facts += ["repository.provisioned"] * (not self.has_repository)
            self.has_repository = True
        else:
            handoff.moves(
                *(("active", "agent.activated") if taken else ("failed", "agent.activation_failed"))
            )

    @precondition(lambda self: self.last_started)
    @rule(index=PICK, how=st.sampled_from(["completed", "failed", "stopped", "timeout"]))
    def end(self, index, how):
        handoff = list(self.last_started.values())[index % len(self.last_started)]
        address = self.address(handoff)._replace(id=self.run(handoffs.get, handoff.id).activation.id)
        if how == "timeout":
            self.run(
                lambda tx: tx.execute(
                    text("UPDATE activations SET deadline = now() WHERE id = :id AND stage = 'active'"),
                    id=address.id,
                )
            )
        commands = {
            "completed": (ending.complete, 1),
            "failed": (ending.fail, "No"),
            "stopped": (ending.stop_activation, "ann", None),
            "timeout": (ending.time_out,),
        }
        with suppress(Refusal):  # The invariant shows whether it changed anything.
            self.run(commands[how][0], address, *commands[how][1:])
        proves = how in ("completed", "failed") and handoff.state == "activating"
        if proves and not self.run(activations.get, address.id).stopping:
            handoff.moves("active", "agent.activated")
        if handoff.state == "active" or (how == "stopped" and handoff.state in LIVE):
            state = "failed" if how == "timeout" else how
            handoff.moves(state, f"agent.{state}")
            handoff.halted = True

    @precondition(lambda self: self.steps_begun)
    @rule(index=PICK, taken=st.booleans())
    def an_old_step_lands_again(self, index, taken):
        self.record(self.steps_begun[index % len(self.steps_begun)], taken)

    def record(self, activation, taken):
        if activation.stage == Stage.PROVISIONING:
            made = Location(
                provider="local", external_id="x", url=f"file:///{self.project}", default_branch="main"
            )
            self.run(steps.record_provisioned, activation, made)
        elif taken:
            self.run(steps.record, activation, rules.activate)
        else:
            self.run(steps.record, activation, lambda due: rules.fail_start(due, ENGINE, "No."))

    @precondition(lambda self: self.handoffs)
    @rule(index=PICK, operator=st.booleans())
    def deadline_or_operator(self, index, operator):
        handoff = self.pick(index)
        if operator:
            self.run(steps.record_end, handoff.workflow, "terminated")
        else:
            overdue = text("UPDATE handoffs SET expires_at = now() WHERE id = :id")
            self.run(lambda tx: tx.execute(overdue, id=handoff.id))
            self.run(steps.refresh, handoff.workflow)
        handoff.halted |= operator
        if handoff.state == "offered":
            handoff.moves("withdrawn" if operator else "expired")
        elif operator and handoff.state in UNDER_WAY:
            handoff.moves("failed", "agent.activation_failed")

    @rule(index=st.integers(1, 3))
    def close(self, index):
        session = self.sessions[index]
        self.run(ending.close_session, self.project, session, Actor.user("ann"))
        self.closed.add(session)
        for handoff in (each for each in self.handoffs if each.session == session):
            if handoff.state == "offered":
                handoff.moves("withdrawn")
            elif handoff.state in UNDER_WAY:
                handoff.moves("failed", "agent.activation_failed")
            elif handoff.state == "active":
                handoff.moves("stopped", "agent.stopped")

    @invariant()
    def postgres_agrees_with_the_model(self):
        def read(tx):
            logs = [tx.all(LOG, session=session) for session in self.sessions]
            return logs, [handoffs.get(tx, each.id).state for each in self.handoffs]

        logs, states = self.run(read)
        assert states == [each.state for each in self.handoffs]
        assert all([event.seq for event in log] == list(range(1, len(log) + 1)) for log in logs)
        for handoff in self.handoffs:
            logged = [
                event.type
                for log in logs
                for event in log
                if event.payload.get("handoffId") == str(handoff.id)
            ]
            assert logged == handoff.facts
        SEEN.update(states)


SEEN = Counter()


def test_any_life_of_a_handoff_follows_the_contract(deploy):
    database = Database(deploy().settings["database_url"], pipeline_file.load(None))
    everything = {*Status, *Stage, "automatically", "by signal"} - {Status.ACCEPTED}
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        # What a seed gives changes with the source, so further ones run until each state has been reached.
        for number in range(5):
            run_state_machine_as_test(
                seed(number)(lambda: LifeCycle(runner, database)),
                settings=settings(max_examples=40, stateful_step_count=50),
            )
            if set(+SEEN) == everything:
                break
    database.close()
    assert set(+SEEN) == everything

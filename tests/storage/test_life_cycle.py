"""Random lives of handoffs on real Postgres, checked at each step against a small model of the contract."""

import asyncio
from collections import Counter
from uuid import uuid4

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import text

from domain.errors import Refusal
from domain.handoffs import Stage, Status
from domain.offers import Offer
from domain.repositories import Location
from service import pipeline_file
from store import closing, decisions, effects, events, following, handoffs, jobs, offers, projects, sessions
from store.database import Database
from store.paging import Window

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
        self.workflow = answer.workflow_id
        self.state, self.decider, self.retried = "offered", None, False
        self.facts = ["handoff.offered"]

    def moves(self, state, fact=None):
        self.state = state
        self.facts.append(fact or f"handoff.{state}")


class LifeCycle(RuleBasedStateMachine):
    def __init__(self, run):
        super().__init__()
        self.run = run
        workspace = run(projects.create_workspace, "w", "ann")
        self.project = run(projects.create_project, workspace.id, "p", "ann").id
        self.sessions = [run(sessions.create, self.project, "ann", None).id for _ in range(4)]
        self.closed, self.handoffs, self.has_repository = set(), [], False
        self.steps_begun = []

    def refusal(self, *work):
        try:
            self.run(*work)
        except Refusal as refusal:
            return refusal.problem.reason

    def find(self, agent, *states):
        found = (each for each in self.handoffs if each.agent == agent and each.state in states)
        return next((each for each in found if each.session not in self.closed), None)

    def pick(self, index):
        return self.handoffs[-1 - index % len(self.handoffs)]

    def address(self, handoff):
        return handoffs.Address(self.project, handoff.session, handoff.id)

    def first_stage(self, handoff):
        return "provisioning" if handoff.agent == "arquiteto" and not self.has_repository else "activating"

    @rule(index=PICK, agent=AGENTS, artifact=st.sampled_from([None, "a", "b"]), if_absent=st.booleans())
    def offer(self, index, agent, artifact, if_absent):
        session, pending = self.sessions[index], self.find(agent, "offered")
        where = {"project_id": self.project, "session_id": session}
        offer = Offer(
            **where, from_agent="qa", to_agent=agent, artifact_id=artifact, only_if_absent=if_absent
        )
        receipt = self.run(offers.by_agent, uuid4(), offer)
        if session in self.closed or self.find(agent, *LIVE):
            assert receipt.refusal.reason == (
                "sessao_encerrada" if session in self.closed else "agente_ja_ativo"
            )
        elif pending and (if_absent or (pending.session == session and artifact in (None, pending.artifact))):
            assert (receipt.answer.outcome, receipt.answer.id) == ("ja_oferecido", pending.id)
        else:
            assert receipt.answer.outcome == ("substituiu_oferta" if pending else "criado")
            if pending:
                pending.moves("superseded")
            self.handoffs.append(Modelled(receipt.answer))

    @precondition(lambda self: self.handoffs)
    @rule(
        index=PICK,
        status=st.sampled_from([Status.ACCEPTED] * 3 + [Status.REJECTED]),
        user=st.sampled_from("ab"),
    )
    def decide(self, index, status, user):
        handoff = self.pick(index)
        reason = self.refusal(decisions.by_person, self.address(handoff), status, user, None)
        if handoff.session in self.closed:
            assert reason == "sessao_encerrada"
        elif handoff.state != "offered":
            assert reason == (None if handoff.decider == (status, user) else "handoff_not_offered")
        else:
            assert reason is None
            handoff.decider = (status, user)
            handoff.moves(
                self.first_stage(handoff) if status == Status.ACCEPTED else status, f"handoff.{status}"
            )

    @precondition(lambda self: self.handoffs)
    @rule(index=PICK)
    def retry(self, index):
        handoff = self.pick(index)
        reason = self.refusal(decisions.by_person, self.address(handoff), "retry", "ann", None)
        if handoff.session in self.closed:
            assert reason == "sessao_encerrada"
        elif handoff.state != "failed":
            assert reason == (None if handoff.retried else "handoff_not_failed")
        elif self.find(handoff.agent, *LIVE):
            assert reason == "agente_ja_ativo"
        else:
            if pending := self.find(handoff.agent, "offered"):
                pending.moves("superseded")
            handoff.retried = True
            handoff.moves(self.first_stage(handoff), "handoff.retried")
            self.run(following.refresh, handoff.workflow)

    @precondition(lambda self: any(each.state in UNDER_WAY for each in self.handoffs))
    @rule(index=PICK, taken=st.booleans())
    def step(self, index, taken):
        waiting = [each for each in self.handoffs if each.state in UNDER_WAY]
        handoff = waiting[index % len(waiting)]
        job = self.run(jobs.by_workflow, handoff.workflow)
        self.steps_begun.append(job)
        self.record(job, taken)
        if handoff.state == "provisioning":
            handoff.state = "activating"
            handoff.facts += ["repository.provisioned"] * (not self.has_repository)
            self.has_repository = True
        else:
            handoff.moves(
                *(("active", "agent.activated") if taken else ("failed", "agent.activation_failed"))
            )

    @precondition(lambda self: self.steps_begun)
    @rule(index=PICK, taken=st.booleans())
    def an_old_step_lands_again(self, index, taken):
        self.record(self.steps_begun[index % len(self.steps_begun)], taken)

    def record(self, job, taken):
        if job.stage == Stage.PROVISIONING:
            made = Location(
                provider="local", external_id="x", url=f"file:///{self.project}", default_branch="main"
            )
            self.run(effects.record_provisioned, job, made)
        elif taken:
            self.run(effects.record_activated, job)
        else:
            self.run(effects.record_engine_refusal, job, "No.")

    @precondition(lambda self: self.handoffs)
    @rule(index=PICK, operator=st.booleans())
    def deadline_or_operator(self, index, operator):
        handoff = self.pick(index)
        if operator:
            self.run(following.record_stop, handoff.workflow, "terminated")
        else:
            overdue = text("UPDATE handoffs SET expires_at = now() WHERE id = :id")
            self.run(lambda tx: tx.execute(overdue, id=handoff.id))
            self.run(following.refresh, handoff.workflow)
        if handoff.state == "offered":
            handoff.moves("withdrawn" if operator else "expired")
        elif operator and handoff.state in UNDER_WAY:
            handoff.moves("failed", "agent.activation_failed")

    @rule(index=st.integers(1, 3))
    def close(self, index):
        session = self.sessions[index]
        self.run(closing.close_session, self.project, session)
        self.closed.add(session)
        for handoff in (each for each in self.handoffs if each.session == session):
            if handoff.state == "offered":
                handoff.moves("withdrawn")
            elif handoff.state in UNDER_WAY:
                handoff.moves("failed", "agent.activation_failed")

    @invariant()
    def postgres_agrees_with_the_model(self):
        def read(tx):
            logs = [events.after(tx, session, Window(limit=1000)).items for session in self.sessions]
            return logs, [handoffs.get(tx, each.id).state for each in self.handoffs]

        logs, states = self.run(read)
        assert states == [each.state for each in self.handoffs]
        assert all([event.seq for event in log] == list(range(1, len(log) + 1)) for log in logs)
        for handoff in self.handoffs:
            logged = [
                event.type for log in logs for event in log if event.payload["handoffId"] == str(handoff.id)
            ]
            assert logged == handoff.facts
        SEEN.update(states)


SEEN = Counter()


def test_any_life_of_a_handoff_follows_the_contract(deploy):
    database = Database(deploy().settings["database_url"], pipeline_file.load(None))
    with asyncio.Runner() as runner:
        run_state_machine_as_test(
            lambda: LifeCycle(lambda *work: runner.run(database.write(*work))),
            settings=settings(max_examples=40, stateful_step_count=50),
        )
    database.close()
    assert set(SEEN) == {*Status, *Stage} - {Status.ACCEPTED}

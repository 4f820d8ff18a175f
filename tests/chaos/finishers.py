"""Agents that loop, report, time out and are stopped, each story in a session of its own."""

import random
import time
from functools import partial

from tests.chaos.clients import accept_through_temporal
from tests.support.project import ASYNC, Project, at_once, ok, refusal
from tests.support.waiting import eventually

# Added to the built-in pipeline.
AGENTS = """
[agents.writer]
name = "Writer"
scope = "session"

[agents.reviewer]
name = "Reviewer"
scope = "session"

[agents.sleeper]
name = "Sleeper"
scope = "session"
timeout_seconds = 1

[[auto_accept]]
from = "writer"
to = "reviewer"
requires = []
"""


class Finishers:
    """As many handoffs as any team's. An agent acts as soon as the engine has taken its start."""

    def __init__(self, deployment, ledger, seed, engine):
        self.project, self.ledger, self.engine, self._seed = Project(deployment), ledger, engine, seed

    def stories(self):
        return self.loop, self.early_report, self.race, self.never_answered, self.timeout, self.awaited

    def work(self):
        at_once(
            *(
                partial(story, self.project.in_new_session(), random.Random(f"{self._seed}:{story.__name__}"))
                for story in self.stories()
            )
        )

    def loop(self, session, _):
        writer = self._started(self._accepted(session, "writer"))
        assert refusal(session.try_offer("writer")) == (409, "agente_ja_ativo")
        to_reviewer = self._hand_on(session, writer, "reviewer")
        back = self._hand_on(session, self._started(to_reviewer), "writer")
        self._accept(session, back)
        writer_again = self._started(back)
        # Its target has finished, so this must start nothing.
        assert self._hand_on(session, writer, "reviewer")["id"] == to_reviewer["id"]

        def waited_for():
            now = ok(session.engine_get(f"handoffs/{back['id']}", waitFor="completed", waitSeconds=20))
            return now["stage"] == "completed" and now

        waited, _ = at_once(
            partial(eventually, waited_for),
            lambda: ok(self._complete(session, writer_again)),
        )
        assert waited["output"] == output_of(writer_again)

    def early_report(self, session, chance):
        handoff = self._accepted(session, "writer", context={"engine": "holds its answer"})
        first = self._started(handoff)
        if chance.random() < 0.5:
            ok(self._complete(session, first))
            return
        ok(session.report(first, "fail", error="It broke."))
        self._ended(first, "failed", error="It broke.")
        ok(session.act_on(first, "retry", headers=ASYNC))
        second = self._started(handoff, attempt=2)
        assert refusal(self._complete(session, first)) == (409, "activation_ended")
        ok(self._complete(session, second))

    def race(self, session, chance):
        started, closes = self._started(self._accepted(session, "writer")), chance.random() < 0.5
        end = (
            partial(session.post, f"{session.session}/close")
            if closes
            else partial(session.act_on, started, "stop")
        )
        time.sleep(chance.uniform(0, 0.3))
        report, ending = at_once(partial(self._complete, session, started), end)
        assert ending.status_code == (409 if report.is_success and not closes else 201), ending.text
        if not report.is_success:
            assert refusal(report) == (409, "activation_ended")
            # A close fails a start whose answer is not recorded yet.
            self._ended(started, report.json()["stage"] if closes else "stopped")

    def never_answered(self, session, chance):
        handoff = self._accepted(session, "writer", context={"engine": "never answers"})
        started = self._started(handoff)
        if chance.random() < 0.5:
            ok(session.decide("stop", handoff))
            self._ended(started, "stopped")
        else:
            ok(session.post(f"{session.session}/close"))
            self._ended(started, "failed")

    def timeout(self, session, chance):
        handoff = self._accepted(session, "sleeper")
        first = self._started(handoff)
        session.until(handoff, "failed")
        self._ended(first, "failed")
        if chance.random() < 0.5:
            ok(session.act_on(first, "retry", headers=ASYNC))
            second = self._started(handoff, attempt=2)
            # It is made when the first one's stop is answered, which Postgres forgets if it is set back.
            eventually(lambda: session.read(handoff)["activationId"] == second["activationId"])
            time.sleep(chance.uniform(0, 1.5))
            if not (report := self._complete(session, second)).is_success:
                assert refusal(report) == (409, "activation_ended")
                self._ended(second, "failed")

    def awaited(self, session, chance):
        workflow, sent_at = accept_through_temporal(session, self.ledger, "writer", waitFor="completed")
        started = self._started(workflow.handoff)
        if chance.random() < 0.7:
            ok(self._complete(session, started))
            self.ledger.awaited[workflow.id] = sent_at, output_of(started)
        else:
            ok(session.act_on(started, "stop"))
            self._ended(started, "stopped")
            self.ledger.awaited[workflow.id] = sent_at, "stopped"

    def _accepted(self, session, to, **more):
        handoff = session.offer(to, headers=ASYNC, **more)
        self._accept(session, handoff)
        return handoff

    def _accept(self, session, handoff):
        ok(session.decide("accept", handoff, headers=ASYNC))
        self.ledger.expected[handoff["id"]], self.ledger.deciders[handoff["id"]] = "active", session.owner

    def _started(self, handoff, attempt=1):
        return eventually(lambda: self.engine.starts_of(handoff["id"])[attempt - 1 :])[0]

    def _hand_on(self, session, started, to):
        """Twice, under two keys, as by an agent that lost the answer and its own memory."""
        source, output = started | {"toAgent": started["agent"]}, output_of(started)
        first, again = (
            ok(session.hand_on(source, to, output=output, context=output, headers=ASYNC)) for _ in range(2)
        )
        assert first["id"] == again["id"]
        self._ended(started, "completed", output=output)
        return first

    def _complete(self, session, started):
        answer = session.report(started, "complete", output=output_of(started))
        if answer.is_success:
            self._ended(started, "completed", output=output_of(started))
        return answer

    def _ended(self, started, stage, **report):
        if started["handoffId"]:
            self.ledger.expected[started["handoffId"]] = stage
        self.ledger.endings.setdefault(started["activationId"], (stage, report, time.monotonic()))
        self.engine.release(started["activationId"])


def output_of(started):
    return {"by": started["activationId"]}

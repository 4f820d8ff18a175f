"""Agents that work side by side on tasks, are started directly, or need two people's approval."""

from functools import partial

from tests.chaos.finishers import Finishers
from tests.support.project import ASYNC, at_once, ok, refusal

# Added to the built-in pipeline.
AGENTS = """
[agents.coder]
scope = "task"

[agents.helper]
scope = "session"
starts_without_handoff = true

[agents.deployer]
scope = "session"
approval = {count = 2, exclude_requester = true}

[[auto_accept]]
from = "writer"
to = "coder"
requires = []
"""


class Specialists(Finishers):
    """As many handoffs as any team's."""

    def stories(self):
        return self.tasks, self.direct_start, self.approvals

    def tasks(self, session, chance):
        def assign(task):
            handoff = session.offer("coder", "writer", task=task, headers=ASYNC)
            self.ledger.expected[handoff["id"]] = "active"
            started = self._started(handoff)
            assert started["task"] == task, started
            return started

        done, stopped, *_ = at_once(*(partial(assign, task) for task in chance.sample("abcdef", 4)))
        assert refusal(session.try_offer("coder", "writer", task=done["task"])) == (409, "agente_ja_ativo")
        ok(self._complete(session, done))
        ok(session.act_on(stopped, "stop"))
        self._ended(stopped, "stopped")
        ok(self._complete(session, assign(chance.choice([done, stopped])["task"])))

    def direct_start(self, session, chance):
        self.ledger.expected[session.offer("helper", headers=ASYNC)["id"]] = "superseded"
        first, joined = map(ok, at_once(*[partial(session.start, "helper", headers=ASYNC)] * 2))
        assert first["activationId"] == joined["activationId"]
        self.ledger.direct.add(first["activationId"])
        started = self._started({"id": first["activationId"]})
        if chance.random() < 0.5:
            ok(self._complete(session, started))
        else:
            ok(session.act_on(started, "stop"))
            self._ended(started, "stopped")
        self.ledger.direct.add(ok(session.start("helper", {"context": {}}, headers=ASYNC))["activationId"])

    def approvals(self, session, chance):
        """First two people at once. Then one twice, and the other's yes or no."""
        one, other = (session.member("developer") for _ in range(2))

        def accept(handoff, user):
            status = ok(session.decide("accept", handoff, user=user, headers=ASYNC))["status"]
            self.ledger.approvers.setdefault(handoff["id"], set()).add(user)
            return status

        handoff = session.offer("deployer", headers=ASYNC)
        assert "accepted" in at_once(partial(accept, handoff, one), partial(accept, handoff, other))
        ok(self._complete(session, self._started(handoff)))

        handoff = session.offer("deployer", headers=ASYNC)
        assert refusal(session.decide("accept", handoff)) == (403, "self_approval")
        assert [accept(handoff, one), accept(handoff, one)] == ["offered"] * 2
        assert not self.engine.starts_of(handoff["id"])
        if chance.random() < 0.5:
            assert accept(handoff, other) == "accepted"
            self.ledger.expected[handoff["id"]] = "active"
        else:
            ok(session.decide("reject", handoff, user=other))
            self.ledger.expected[handoff["id"]] = "rejected"
        self.ledger.deciders[handoff["id"]] = other

"""What the released code stored opens whole, and its open work goes on."""

import json

from tests.support.git import git
from tests.support.project import refusal
from tests.support.waiting import eventually
from tests.upgrade.breaks import is_a_break
from tests.upgrade.installation import OWNER, handoff_path, session_path
from tests.upgrade.scene import CONTEXT, KEYED_OFFER

# The two queues empty themselves, and the version moves on.
PASSING_TABLES = {"outbox", "notifications", "alembic_version"}
MISSING = "(missing)"


def changes(scene, new, before, now, where=""):
    """How `now` differs from `before`. New fields, the breaks and a repository's new folder do not count."""
    if isinstance(before, dict) and isinstance(now, dict):
        return [
            change
            for field, value in before.items()
            if not is_a_break(scene, before, field, now.get(field, MISSING))
            for change in changes(scene, new, value, now.get(field, MISSING), f"{where} > {field}")
        ]
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        return changes(scene, new, dict(enumerate(before)), dict(enumerate(now)), where)
    if isinstance(before, str):
        before = before.replace(scene.old.home.as_uri(), new.home.as_uri())
    return [] if before == now else [f"{where}: was {before!r}, is {now!r}"]


def assert_starts_repeat_the_old_call(scene, new, session, agent):
    first = scene.old.engine.starts(session, agent)[0]
    calls = new.engine.starts(session, agent)
    assert {(call.path, call.key) for call in calls} == {(first.path, first.key)}
    assert changes(scene, new, first.body, calls[-1].body) == []


def types(events):
    return [event["type"] for event in events]


def test_every_answer_and_event_reads_the_same(scene, new):
    assert changes(scene, new, scene.answers, new.answers) == []


def test_every_row_is_the_same_in_the_tables_that_keep_their_name(scene, new):
    kept = {name: dict(scene.tables[name]) for name in new.rows.keys() - PASSING_TABLES}
    assert kept.keys() >= {"projects", "sessions", "handoffs", "events", "project_repositories"}
    for moving in (scene.to_withdraw, scene.to_cancel, scene.to_expire):
        assert kept["handoffs"].pop(moving["id"])["status"] == "offered"
    assert changes(scene, new, kept, new.rows) == []


def test_the_repository_is_whole(scene, new):
    repository = new.home / "repositories" / scene.local["projectId"]
    assert git("-C", repository, "rev-parse", "dev") == scene.commit
    git("-C", repository, "fsck", "--strict")


def test_a_stored_idempotency_key_gives_the_same_handoff(scene, new):
    again = new.offer(scene.local, **KEYED_OFFER)
    assert (again["id"], again["desfecho"]) == (scene.waiting["id"], "criado")
    other = new.engine_post(scene.local, "handoffs", KEYED_OFFER["headers"], fromAgent="po", toAgent="qa")
    assert refusal(other) == (422, "idempotency_key_reused")


def test_waiting_offers_are_accepted_over_http(scene, new):
    for offer in (scene.waiting, scene.with_deadline, scene.unlisted, scene.manual):
        new.decide("accept", offer)
        new.until(offer, "active")
        [call] = new.engine.starts(scene.local, offer["toAgent"])
        assert call.body["handoffId"] == offer["id"]
    assert new.engine.starts(scene.local, "staff")[0].body["context"] == CONTEXT


def test_an_offer_made_through_temporal_is_accepted_by_signal_and_gives_its_result(scene, new):
    offer = scene.through_temporal
    new.signal(offer, "accept", json.loads(new.run("sign", "accept", offer["workflowId"], OWNER)))
    assert new.until(offer, "active")["decidedBy"] == {"kind": "user", "id": OWNER}
    result = new.workflow(offer, lambda handle: handle.result())
    assert (result["id"], result["stage"]) == (offer["id"], "active")


def test_old_signals_do_not_act_twice_and_a_failed_handoff_takes_a_new_retry(scene, new):
    before = scene.answers[f"{session_path(scene.failed)}/events?limit=200"]["items"]
    old_ids = {event["id"] for event in before}
    new.signal(scene.failed, "retry", {"note": "After the upgrade."})
    new.until(scene.failed, "active")
    new.workflow(scene.failed, lambda handle: handle.result())
    added = [event for event in new.events(scene.failed) if event["id"] not in old_ids]
    assert types(added) == ["handoff.retried", "agent.activated"]
    assert added[0]["payload"]["note"] == "After the upgrade."
    assert len(new.engine.starts(scene.hosted, "qa")) == 1


def test_a_handoff_terminated_during_its_call_stays_failed_and_its_retry_keeps_the_key(scene, new):
    assert new.engine.starts(scene.hosted, "infra") == []
    new.decide("retry", scene.terminated)
    new.until(scene.terminated, "active")
    assert_starts_repeat_the_old_call(scene, new, scene.hosted, "infra")


def test_starts_under_way_finish_once_under_their_old_keys(scene, new):
    def activated():
        agents = [event["payload"]["agent"] for event in new.events(scene.local, "agent.activated")]
        return agents.count("dev-lead"), agents.count("criativo"), types(new.events(scene.execution))

    eventually(lambda: all(activated()))
    assert activated() == (1, 1, ["execution.activated"])
    assert new.get(handoff_path(scene.activating))["stage"] == "active"
    for agent in ("dev-lead", "criativo", None):
        assert_starts_repeat_the_old_call(scene, new, scene.local, agent)


def test_what_had_finished_is_not_started_again(scene, new):
    assert new.engine.starts(scene.local, "arquiteto") == new.engine.starts(scene.closed, "staff") == []
    again = new.engine_post(scene.local, "handoffs", fromAgent="po", toAgent="arquiteto")
    assert refusal(again) == (409, "agente_ja_ativo")
    closed = new.engine_post(scene.closed, "handoffs", fromAgent="po", toAgent="staff")
    assert refusal(closed) == (409, "sessao_encerrada")


def test_a_deadline_still_ends_its_offer(scene, new):
    new.until(scene.to_expire, "expired")
    assert types(new.events(scene.to_expire)) == ["handoff.offered", "handoff.expired"]


def test_undelivered_webhooks_arrive_under_their_old_ids(scene, new):
    def delivered():
        return {call.headers["webhook-id"]: call.body for call in new.receiver.calls}

    owed = {call.headers["webhook-id"]: call.body for call in scene.undelivered}
    eventually(lambda: owed.keys() <= delivered().keys(), 60)
    assert changes(scene, new, owed, delivered()) == []


def test_a_signal_and_a_cancel_that_waited_in_old_histories_take_effect(scene, upgrades):
    new = upgrades["home"]
    assert new.until(scene.to_withdraw, "withdrawn")["note"] == "Sent before the upgrade."
    assert "cancelled" in new.until(scene.to_cancel, "withdrawn")["note"]
    for offer in (scene.to_withdraw, scene.to_cancel):
        assert types(new.events(offer)) == ["handoff.offered", "handoff.withdrawn"]


def test_a_start_through_temporal_that_no_worker_had_seen_becomes_an_offer(scene, upgrades):
    new = upgrades["home"]
    assert new.until(scene.unseen, "offered")["context"] == CONTEXT
    new.decide("accept", scene.unseen)
    new.until(scene.unseen, "active")


def test_a_backup_holds_nothing_that_only_temporal_knew(scene, upgrades):
    new = upgrades["backup"]
    for offer in (scene.to_withdraw, scene.to_cancel):
        new.until_a_worker_has(offer)
        assert new.get(handoff_path(offer))["status"] == "offered"
    assert new.request("GET", handoff_path(scene.unseen)).status_code == 404

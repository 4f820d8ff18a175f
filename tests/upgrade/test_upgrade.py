"""What the released code stored opens whole, and its open work goes on."""

import json
from datetime import datetime, timedelta

from tests.support.git import git
from tests.support.project import ok, refusal
from tests.support.waiting import eventually
from tests.upgrade.breaks import is_a_break
from tests.upgrade.installation import OWNER, handoff_path, session_path
from tests.upgrade.scene import CONTEXT, ENGINES_OWN_EVENT, KEYED_OFFER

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


def test_old_events_are_in_the_audit_feed_and_old_handoffs_are_found_by_text(scene, new):
    workspace = new.get(f"/projects/{scene.working['projectId']}")["workspaceId"]
    feed = new.get(f"/workspaces/{workspace}/audit?limit=1000&projectId={scene.working['projectId']}")[
        "items"
    ]
    events = new.answers[f"{session_path(scene.working)}/events?limit=200"]["items"]
    ours = [
        (each["id"], each["payload"], each["createdAt"]) for each in events if each["origin"] == "handoff"
    ]
    listed = [
        (each["id"], each["payload"], each["createdAt"])
        for each in feed
        if each["sessionId"] == scene.working["id"]
    ]
    assert ours and listed[: len(ours)] == ours
    assert scene.to_fail["id"] in [each["id"] for each in new.get("/handoffs?q=X%20Design")["items"]]


def test_a_hosted_repository_loses_its_guessed_branch(scene, new):
    path = f"/projects/{scene.hosted['projectId']}/git/repository"
    assert (scene.answers[path]["defaultBranch"], new.answers[path]["defaultBranch"]) == ("main", None)


def test_the_agent_of_a_closed_session_is_stopped_and_the_engine_hears_nothing_of_it(scene, new):
    path = f"{session_path(scene.closed)}/handoffs"
    assert [each[path][0]["stage"] for each in (scene.answers, new.answers)] == ["active", "stopped"]
    assert [call for call in new.engine.stops if scene.closed["id"] in call.path] == []


def test_a_proof_of_the_old_form_is_refused_visibly(scene, new):
    new.until_a_worker_has(scene.keyed_manual)
    new.signal(scene.keyed_manual, "accept", scene.old_proof)
    [refused] = eventually(lambda: new.events(scene.keyed_manual, "handoff.decision_refused"))
    assert refused["payload"]["reason"] == "invalid_proof"
    assert new.get(handoff_path(scene.keyed_manual))["status"] == "offered"


def test_an_event_of_a_type_that_is_now_reserved_stays_the_engines_own(scene, new):
    path, seq = session_path(scene.working), scene.engines_own["seq"]
    events = new.answers[f"{path}/events?limit=200"]["items"]
    assert {event["seq"]: event["origin"] for event in events if event["origin"] != "handoff"} == {
        seq: "engine"
    }
    [line] = [each for each in new.get(f"/console{path}/timeline") if each["seq"] == seq]
    assert line["sentence"] == "Staff logged agent.completed."
    assert new.answers[handoff_path(scene.to_complete)]["stage"] == "active"
    assert new.engine_post(scene.working, "events", **ENGINES_OWN_EVENT, payload={}).status_code == 400


def test_an_old_handoff_was_decided_when_its_event_says(scene, new):
    for session in map(session_path, (scene.local, scene.hosted, scene.closed, scene.working)):
        logged = {
            (event["payload"].get("handoffId"), event["type"]): datetime.fromisoformat(event["createdAt"])
            for event in new.answers[f"{session}/events?limit=200"]["items"]
        }
        for handoff in new.answers[f"{session}/handoffs"]:
            if handoff["status"] == "offered":
                assert handoff["decidedAt"] is None
                continue
            when = logged[handoff["id"], f"handoff.{handoff['status']}"]
            assert abs(datetime.fromisoformat(handoff["decidedAt"]) - when) < timedelta(seconds=1), handoff


def test_old_starts_are_listed_as_activations_under_their_keys(scene, new):
    listed = new.get(f"{session_path(scene.working)}/activations")["items"]
    assert [(each["id"], each["agent"], each["handoffId"]) for each in listed] == [
        (scene.key_of("staff"), "staff", scene.to_complete["id"]),
        (scene.key_of("ux-designer"), "ux-designer", scene.to_fail["id"]),
        (scene.key_of("criativo"), "criativo", None),
    ]
    for each in listed:
        assert (each["stage"], each["task"], each["output"], each["lastError"]) == (
            "active",
            None,
            None,
            None,
        )
        assert each["startedBy"] == {"kind": "user", "id": OWNER}


def test_agents_that_were_active_report_by_their_old_keys_and_are_offered_to_again(scene, new):
    session = scene.working
    ok(new.report(session, scene.key_of("staff"), "complete", output=CONTEXT))
    ok(new.report(session, scene.key_of("ux-designer"), "fail", error="It broke."))
    assert ok(new.report(session, scene.key_of("criativo"), "complete"))["stage"] == "completed"

    assert new.until(scene.to_complete, "completed")["output"] == CONTEXT
    assert new.until(scene.to_fail, "failed")["lastError"] == "It broke."
    for handoff, ending in ((scene.to_complete, "agent.completed"), (scene.to_fail, "agent.failed")):
        assert types(new.events(handoff))[2:] == ["agent.activated", ending]
        agent = handoff["toAgent"]
        again = new.until(new.decide("accept", new.offer(session, agent)), "active")
        [call] = new.engine.starts(session, agent)
        assert call.key == again["activationId"] != scene.key_of(agent)


def test_a_superseded_offers_card_still_names_its_replacement(scene, new):
    card = new.get(f"/console{handoff_path(scene.superseded)}")
    assert card["outcome"] == "Replaced by a newer offer from PO"


def test_stored_keys_of_a_manual_offer_and_a_withdrawal_still_answer(scene, new):
    assert changes(scene, new, scene.keyed_manual, ok(scene.offer_manually(new))) == []
    withdrawn = scene.keyed_withdrawal
    assert changes(scene, new, withdrawn, ok(scene.withdraw(new, withdrawn))) == []
    for other in (scene.offer_manually(new, task="another"), scene.withdraw(new, withdrawn, "Another.")):
        assert refusal(other) == (422, "idempotency_key_reused")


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
    eventually(lambda: owed.keys() <= delivered().keys())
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

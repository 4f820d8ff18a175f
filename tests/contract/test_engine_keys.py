from service.embedded.process import free_port
from tests.contract.test_access import ROUTES, filled, needed
from tests.support.project import at_once, ok, refusal
from tests.support.races import project_held
from tests.support.waiting import eventually

BODY = {
    **{"fromAgent": "po", "toAgent": "infra", "title": "x", "businessRuleIds": [], "error": "x", "key": "x"},
    **{"type": "x", "actorKind": "agent", "actorId": "po", "modules": [{"name": "x"}]},
}


def test_a_key_is_shown_once_and_stored_hashed(project):
    key = ok(project.post(f"{project.path}/engine-keys", {"name": "ci"}, headers={"Idempotency-Key": "1"}))

    assert project.get(f"{project.path}/engine-keys")["items"] == [
        {k: v for k, v in key.items() if k != "key"}
    ]
    for table in ("engine_keys", "idempotency_keys", "audit"):
        assert not project.deployment.sql(f"SELECT FROM {table} t WHERE strpos(t::text, %s) > 0", key["key"])


def test_a_key_runs_a_whole_conversation_with_no_project_id(project):
    maker = project.member("maintainer")
    key = project.engine_key(maker)

    def call(path, body=None, method="POST"):
        return ok(project.with_key(key, method, path, body))

    opened = at_once(*[lambda: call("/internal/sessions", {"key": "ticket-1", "name": "Refund"})] * 4)
    session = call(f"/internal{project.path}/sessions", {"key": "ticket-1"})
    assert opened == [session] * 4
    assert (session["createdBy"], session["name"], session["key"]) == (maker, "Refund", "ticket-1")

    inside = f"/internal/sessions/{session['id']}"
    offer = call(f"{inside}/handoffs", {"fromAgent": "po", "toAgent": "qa"})
    ok(project.decide("accept", offer))
    active = project.until(offer, "active")
    assert call(f"{inside}/activations/{active['activationId']}/complete")["stage"] == "completed"
    assert call(f"{inside}/handoffs/{offer['id']}", method="GET")["stage"] == "completed"
    assert call(f"{inside}/close")["status"] == call(f"{inside}/close")["status"] == "closed"
    assert call(f"{inside}/events", method="GET")["items"][-1]["actor"] == {"kind": "agent", "id": "engine"}
    assert call("/internal/sessions", {"key": "ticket-1"})["id"] != session["id"]


def test_a_session_is_opened_only_with_a_key_whose_maker_is_a_developer(stack, project):
    path, maker = f"/internal{project.path}/sessions", project.member("maintainer")
    key = project.engine_key(maker)
    assert refusal(stack.http.post(path, json={"key": "1"}, headers=stack.as_engine)) == (
        403,
        "engine_key_required",
    )

    ok(project.request("PUT", f"{project.path}/members/{maker}", {"role": "viewer"}))

    refused = project.with_key(key, "POST", path, {"key": "1"})
    assert refusal(refused) == (403, "insufficient_role") and maker in refused.json()["message"]


def test_the_service_token_still_needs_a_project(stack, project):
    refused = stack.http.get(f"/internal/sessions/{project.session_id}/events", headers=stack.as_engine)
    assert (refused.status_code, refused.json()["field"]) == (400, "projectId")


def test_a_key_reaches_nothing_in_another_project_through_any_route(project):
    other, key = project.sibling(), project.engine_key()
    foreign = {"handoffId": other.offer()["id"], "activationId": other.activate("qa")["activationId"]}
    ok(other.engine_post("events", headers={"Idempotency-Key": "1"}, **BODY))
    before, tried = other.audit()[0] + other.events(), 0

    for method, path, _ in ROUTES:
        if needed(method, path) == "anyone":
            continue
        # Its own session or theirs, with its own project named, theirs, or none.
        for place, named in (
            (other, other),
            (other, project),
            (other, None),
            (project, other),
            (project, None),
        ):
            names_theirs = "{sessionId}" in path and named is other
            if path.startswith("/internal/") and not (
                names_theirs
                or any(
                    f"{{{name}}}" in path
                    for name in (*foreign, *["sessionId", "projectId"] * (place is other))
                )
            ):
                continue
            where = {"projectId": named.id} if named else {}
            headers = {
                "X-Service-Token": key["key"],
                "Authorization": f"Bearer {key['key']}",
                "Idempotency-Key": "1",
            }
            answer = project.deployment.http.request(
                method, filled(path, place, **foreign), json=BODY | where, params=where, headers=headers
            )
            assert answer.status_code == (404 if path.startswith("/internal/") else 401), (method, path)
            tried += 1

    assert tried > 300
    assert other.audit()[0] + other.events() == before


def test_a_revoked_key_stops_at_once_in_every_process(stack, project):
    key, offer = project.engine_key(), project.offer()
    second, events = stack.start("api", port=free_port()), f"/internal/sessions/{project.session_id}/events"
    ok(project.with_key(key, "GET", second.url + events))

    ok(project.request("DELETE", f"{project.path}/engine-keys/{key['id']}"))

    for url in (stack.url, second.url):
        assert refusal(project.with_key(key, "GET", url + events)) == (401, "unauthenticated")
    second.stop()
    assert project.read(offer)["status"] == "offered"
    assert refusal(project.request("DELETE", f"{project.path}/engine-keys/{key['id']}")) == (404, "not_found")


def test_a_write_that_waited_while_its_key_was_revoked_is_refused(project):
    key, path = project.engine_key(), f"/internal/sessions/{project.session_id}/handoffs"
    with project_held(project) as line:
        waiting = line.join(project.with_key, key, "POST", path, BODY)
        project.deployment.sql("DELETE FROM engine_keys WHERE id = %s", key["id"])
    assert refusal(waiting.result()) == (401, "unauthenticated")
    assert project.events() == []


def test_the_engine_token_goes_out_in_place_of_the_service_token_and_opens_nothing(deploy):
    deployment = deploy(engine_token="e" * 32)
    deployment.start("up")
    project = deployment.project()
    ok(project.decide("stop", project.activate()))
    eventually(lambda: project.stops)

    assert {call.headers["x-service-token"] for call in project.engine_calls + project.stops} == {"e" * 32}
    assert project.engine_post("close", headers={"X-Service-Token": "e" * 32}).status_code == 401
    assert (
        "HANDOFF_ENGINE_TOKEN"
        in deployment.run("worker", engine_token=deployment.settings["service_token"]).stderr
    )

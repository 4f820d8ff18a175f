import psycopg
import pytest

from store import schema
from tests.support.git import git
from tests.support.project import ASYNC, ok, refusal
from tests.support.waiting import eventually

SECRET = "card-4111"
MANY_EVENTS = """
INSERT INTO events (session_id, seq, id, type, actor, payload)
SELECT %(session)s, n + (SELECT max(seq) FROM events WHERE session_id = %(session)s), gen_random_uuid(),
       'note', '{"kind": "agent", "id": "po"}', json_build_object('said', %(said)s::text)
FROM generate_series(1, 700) n
"""


def fill(project, secret=SECRET):
    """Something in every table, and the secret wherever an agent's data is kept."""
    keyed, rule = {"Idempotency-Key": "1"}, project.add_rule()
    project.add_story(rule), project.add_module_map(), project.engine_key(), project.member("viewer")
    ok(project.request("PUT", f"{project.path}/git/connections/github"))
    event = {"type": "note", "actorKind": "agent", "actorId": "po", "payload": {"said": secret, "nul": "\0"}}
    ok(project.engine_post("events", keyed, **event))
    offer = project.offer("arquiteto", context=secret)
    ok(project.decide("accept", offer, {"context": [secret], "note": "Approved"}))
    ok(project.report(project.until(offer, "active"), "complete", output=secret))
    ok(project.start("criativo", {"context": secret}))
    assert project.try_offer("criativo").status_code == 409
    project.offer("unlisted")
    project.engine_answers((422, {}, secret.encode()))
    ok(project.decide("accept", refused := project.offer("qa")))
    project.until(refused, "failed")
    with psycopg.connect(project.deployment.settings["database_url"]) as connection:
        connection.execute(MANY_EVENTS, {"session": project.session_id, "said": secret})
    return offer


def tables_with(deployment, text):
    holds = "SELECT FROM {} t WHERE strpos(t::text, %s) > 0 LIMIT 1"
    return {name for name in schema.metadata.tables if deployment.sql(holds.format(name), text)}


def delete(project, confirm="Library loans", **options):
    return project.request("DELETE", f"{project.path}?confirm={confirm}", **options)


def close(project):
    ok(project.post(f"{project.session}/close"))


def test_deleting_needs_the_workspaces_owner_the_name_and_no_open_session(project):
    assert refusal(delete(project, user=project.member("owner"))) == (403, "insufficient_role")
    assert (
        refusal(delete(project, "library"))
        == refusal(project.request("DELETE", project.path))
        == (400, "invalid_input")
    )
    assert refusal(delete(project)) == (409, "sessions_open")
    close(project)
    ok(project.request("PUT", f"{project.path}/members/{project.owner}", {"role": "viewer"}))
    ok(delete(project, " Library loans"))
    assert refusal(delete(project)) == (404, "not_found")


def test_deleting_erases_one_project_and_keeps_who_decided_what(stack, project):
    other, secret = project.sibling(), f"secret of {project.owner}"
    fill(project, secret)
    project.engine_answers(202)
    ok(project.report(project.activate("staff"), "fail", error=secret))
    kept = other.activate("arquiteto", context="theirs")
    handoffs = project.get("/handoffs?limit=1")["nextCursor"]
    project.engine_answers_stops(503)
    close(project)
    before, cursor = project.audit()

    ok(delete(project))

    project.engine_answers_stops(200)
    assert [each["id"] for each in project.get("/projects")["items"]] == [other.id]
    eventually(lambda: tables_with(stack, project.id) | tables_with(stack, project.session_id) == {"audit"})
    assert not tables_with(stack, secret) and not project.repository_path.exists()
    assert other.read(kept) == kept and other.repository_path.exists()
    assert [each["id"] for each in project.get(f"/handoffs?cursor={handoffs}")["items"]] == [kept["id"]]
    assert [each["type"] for each in project.audit(cursor)[0]] == ["engine_key.revoked", "project.deleted"]
    next(each for each in before if each["type"] == "agent.failed")["payload"].pop("error")
    assert project.audit()[0][: len(before)] == before


def test_the_service_token_reads_nothing_of_a_project_that_is_not_yet_erased(deploy):
    deployment = deploy()
    deployment.start("api")
    project = deployment.project()
    routes = (f"handoffs/{project.offer(context={'secret': 1})['id']}", "events", "coverage", "agents")
    ok(project.post(f"{project.session}/close"))
    assert [project.engine_get(route).status_code for route in routes] == [200] * 4

    deleted = project.request("DELETE", f"{project.path}?confirm=Library loans", headers=ASYNC)

    assert deleted.is_success and deployment.sql("SELECT 1 FROM handoffs")
    assert [project.engine_get(route).status_code for route in routes] == [404] * 4


def test_deleting_leaves_an_adopted_repository_alone(stack, project):
    folder = stack.settings["adopt_dir"] / project.id
    git("init", "--bare", folder)
    ok(project.post(f"{project.path}/git/local/repository/adopt", {"externalId": project.id}))
    close(project)
    ok(delete(project))
    eventually(lambda: not stack.sql("SELECT FROM projects WHERE id = %s", project.id))
    assert (folder / "HEAD").exists()


@pytest.mark.parametrize("how", ["retention", "deletion"])
def test_erasing_holds_no_writer_up_and_goes_on_after_a_kill(deploy, how):
    deployment = deploy()
    up = deployment.start("up")
    old = deployment.project()
    recent, still_open = old.sibling(), old.sibling()
    offer = fill(old)
    theirs = {each: each.offer(context="kept") for each in (recent, still_open)}
    close(old), close(recent)
    before, coverage = old.events(), old.get(f"{old.path}/coverage")
    deployment.sql("UPDATE sessions SET created_at = now() - interval '9 days'")
    deployment.sql("UPDATE sessions SET closed_at = now() - interval '8 days' WHERE id = %s", old.session_id)

    # A locked row stops the work half-way.
    with psycopg.connect(deployment.settings["database_url"]) as blocker:
        blocker.execute("SELECT FROM events WHERE session_id = %s AND seq = 650 FOR UPDATE", [old.session_id])
        if how == "deletion":
            ok(delete(old, headers={"Prefer": "respond-async"}))
        else:
            up.crash()
            up = deployment.start("up", retention_days=7)
        left = "SELECT count(*) FROM events WHERE strpos(payload::text, %s) > 0"
        eventually(lambda: deployment.sql(left, SECRET)[0]["count"] < 700)
        still_open.offer("qa")
        if how == "retention":
            old.in_new_session().offer("infra")
        up.crash()
    assert "events" in tables_with(deployment, SECRET)
    deployment.start("up", retention_days=7)

    eventually(lambda: not tables_with(deployment, SECRET))
    assert [each.read(its)["context"] for each, its in theirs.items()] == ["kept", "kept"]
    if how == "deletion":
        eventually(lambda: not old.repository_path.exists())
        return
    eventually(lambda: old.get(old.session)["erasedAt"])
    erased = old.read(offer)
    assert [erased[name] for name in ("context", "offeredContext", "output", "note")] == [
        None,
        None,
        None,
        "Approved",
    ]
    assert old.events() == [each | {"payload": {}} if each["type"] == "note" else each for each in before]
    assert old.get(f"{old.path}/coverage") == coverage and old.repository_path.exists()

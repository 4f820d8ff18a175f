from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import jsonschema
import psycopg

from tests.support.project import ADMIN, ok, refusal
from tests.support.waiting import eventually


def types(entries):
    return [each["type"] for each in entries]


def test_the_feed_has_what_was_done_to_a_workspace_and_in_its_sessions(stack, project):
    made, cursor = project.audit()
    assert types(made) == [
        "workspace.created",
        "member.changed",
        "member.removed",
        "project.created",
        "session.opened",
    ]
    assert (made[0]["actor"]["id"], made[0]["projectId"], made[4]["sessionId"]) == (
        ADMIN,
        None,
        project.session_id,
    )

    ann, key = project.member("developer"), project.engine_key()
    project.add_rule()
    stack.project().offer()
    ok(project.decide("reject", project.offer(), {"note": "No"}, user=ann))
    for method, path, body in (
        ("PUT", f"members/{ann}", {"role": "developer"}),
        ("PUT", f"members/{ann}", {"role": "viewer"}),
        ("DELETE", f"engine-keys/{key['id']}", None),
        *[("PUT", "git/connections/github", None)] * 2,
        *[("DELETE", "git/connections/github", None)] * 2,
        ("POST", "git/github/repository/adopt", {"externalId": "a/b"}),
        *[("POST", "git/github/repository/adopt", {"externalId": "a/b", "defaultBranch": "trunk"})] * 2,
        ("DELETE", "git/repository", None),
        ("POST", "git/local/repository", None),
    ):
        ok(project.request(method, f"{project.path}/{path}", body))
    ok(project.request("DELETE", f"/workspaces/{project.workspace_id}/members/{ann}"))

    entries, _ = project.audit(cursor)
    assert types(entries) == [
        *("member.changed", "engine_key.created", "handoff.offered", "handoff.rejected", "member.changed"),
        *("engine_key.revoked", "git_connection.added", "git_connection.removed", "repository.adopted"),
        *("repository.changed", "repository.forgotten", "repository.provisioned", "member.removed"),
    ]
    [event] = project.events("handoff.rejected")
    assert entries[3] == {name: event.get(name, project.id) for name in entries[3]}
    assert entries[4]["payload"] == {"userId": ann, "role": "viewer", "previousRole": "developer"}
    assert entries[11]["payload"]["onBehalfOf"] == project.owner


def test_the_feed_is_filtered_by_time_project_and_type(project):
    other = project.sibling()
    project.offer(), other.offer()
    everything, _ = project.audit(limit=2)
    middle = everything[4]["createdAt"]

    assert project.audit(since=middle)[0] == everything[4:]
    assert project.audit(until=middle)[0] == everything[:4]
    assert project.audit(order="newest", limit=3)[0] == everything[::-1]
    assert project.audit(projectId=other.id, type="handoff.offered")[0] == everything[-1:]
    unencoded = middle.replace("Z", "+00:00")
    assert (
        project.get(f"/workspaces/{project.workspace_id}/audit?since={unencoded}&type=")["items"]
        == everything[4:]
    )
    refused = project.request("GET", f"/workspaces/{project.workspace_id}/audit?projectid=1")
    assert (
        refusal(refused) == (400, "invalid_input") and "did you mean projectId" in refused.json()["message"]
    )


def test_an_entry_that_commits_after_a_later_one_is_not_passed(stack, project):
    other = project.sibling()
    _, cursor = project.audit()
    # A writer that has its entry, and is slow to commit.
    with psycopg.connect(stack.settings["database_url"]) as blocker:
        blocker.execute("SELECT pg_advisory_xact_lock_shared(1, hashtext(%s))", [project.workspace_id])
        blocker.execute(
            "INSERT INTO audit (workspace_id, created_at, id, type, actor, payload) VALUES"
            ' (%s, clock_timestamp(), gen_random_uuid(), \'slow\', \'{"kind": "user", "id": "a"}\', \'{}\')',
            [project.workspace_id],
        )
        other.offer()
        asked = project.request("GET", f"/workspaces/{project.workspace_id}/audit?cursor={cursor}")
        assert refusal(asked) == (503, "database_unavailable")
    assert types(project.audit(cursor)[0]) == ["slow", "handoff.offered"]


def test_a_clock_that_has_gone_back_loses_no_entry(stack, project):
    stack.sql("UPDATE audit SET created_at = created_at + '1h' WHERE workspace_id = %s", project.workspace_id)
    before, cursor = project.audit()
    project.offer()
    [entry], _ = project.audit(cursor)
    late = datetime.fromisoformat(entry["createdAt"]) - datetime.fromisoformat(before[-1]["createdAt"])
    assert late == timedelta(microseconds=1)


def test_following_the_cursor_misses_nothing_and_repeats_nothing_with_writers_at_work(project):
    def write(where):
        for number in range(15):
            where.offer(context=number)

    followed, cursor = [], ""
    with ThreadPoolExecutor() as pool:
        writing = [pool.submit(write, project.sibling()) for _ in range(4)]
        while True:
            done = all(each.done() for each in writing)
            more, cursor = project.audit(cursor)
            followed += more
            if done:
                break
    assert followed == project.audit(limit=1000)[0]
    assert types(followed).count("handoff.offered") == 60


def test_people_see_their_workspaces_and_where_each_role_comes_from(project):
    members = f"/workspaces/{project.workspace_id}/members"
    ok(project.request("PUT", f"{members}/both", {"role": "owner"}))
    ok(project.request("PUT", f"{project.path}/members/both", {"role": "viewer"}))
    guest = project.member("developer")

    assert project.get("/me") == {"userId": project.owner, "mayCreateWorkspaces": False}
    assert project.get("/me", user=ADMIN)["mayCreateWorkspaces"]
    assert [(each["id"], each["myRole"]) for each in project.get("/workspaces")["items"]] == [
        (project.workspace_id, "owner")
    ]
    assert project.get("/workspaces", user=guest)["items"] == []
    assert [each["userId"] for each in project.get(members)["items"]] == [project.owner, "both"]
    first = project.get(f"{project.path}/members?limit=2")
    rest = project.get(f"{project.path}/members?cursor={first['nextCursor']}")
    assert [tuple(each.values()) for each in first["items"] + rest["items"]] == [
        (project.owner, "owner", "workspace"),
        ("both", "viewer", "project"),
        (guest, "developer", "project"),
    ]


def test_the_calls_to_the_engine_are_as_the_openapi_document_says(stack, project):
    project.add_module_map()
    ok(project.decide("stop", project.activate("arquiteto", context=[1])))
    ok(project.post(f"{project.path}/execution/activate"))
    eventually(lambda: project.stops and len(project.engine_calls) == 2)
    document = stack.http.get("/openapi.json").json()

    for name, call in zip(
        ("agent_start", "execution_start", "agent_stop"), project.engine_calls + project.stops, strict=True
    ):
        operation = document["webhooks"][name]["post"]
        assert operation["x-path"].format(sessionId=call.path.split("/")[3]) == call.path
        jsonschema.validate(
            call.body, document | operation["requestBody"]["content"]["application/json"]["schema"]
        )

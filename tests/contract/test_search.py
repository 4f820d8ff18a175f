from urllib.parse import urlencode

from tests.support.project import ASYNC, ok, refusal
from tests.support.waiting import eventually


def found(project, **filters):
    ids, cursor = [], ""
    while cursor is not None:
        page = project.get(f"/handoffs?{urlencode(filters | {'cursor': cursor, 'limit': 2})}")
        ids, cursor = ids + [each["id"] for each in page["items"]], page["nextCursor"]
    return ids


def test_each_filter_narrows_the_list(stack, project):
    other, ann = project.sibling(), project.member("developer")
    offers = [project.offer("qa"), project.offer("dev-lead", "qa"), other.offer("qa"), other.offer("infra")]
    first, second, third, fourth = ids = [each["id"] for each in offers]
    ok(project.decide("reject", offers[1], user=ann))
    stack.project().offer("qa")

    assert found(project) == found(project, q=" ", toAgent="") == ids
    assert found(project, order="newest") == ids[::-1]
    assert found(project, projectId=other.id) == found(project, sessionId=other.session_id) == [third, fourth]
    assert found(project, toAgent="QA") == [first, third]
    assert found(project, toAgent="Dev Lead") == found(project, fromAgent="qa") == [second]
    assert found(project, decidedBy=ann) == found(project, needsAttention="false") == [second]
    assert found(project, since=offers[1]["createdAt"]) == ids[1:]
    assert found(project, until=offers[3]["createdAt"], order="newest") == [third, second, first]
    assert found(project, since="2000-01-01", toAgent="infra", state="offered") == [fourth]


def test_text_is_found_anywhere_in_ids_names_task_and_note(project):
    project.session_id = ok(project.post(f"{project.path}/sessions", {"name": "École d'été"}))["id"]
    named = project.offer("qa", task="INV-48213", artifactId="设计文档第一版")
    noted = (shop := project.sibling("Shop")).offer("ux-designer")
    ok(shop.decide("reject", noted, {"note": "Too\nrisky: 100% \\ sure"}))

    for text in (
        "ÉCOLE",
        "e\u0301te\u0301",
        "inv 48213",
        "821",
        "文档第",
        *("文档", "版", "d'", "d'é"),
        "loans",
        named["id"][:8],
        named["workflowId"],
        named["sessionId"],
    ):
        assert found(project, q=text) == [named["id"]], text
    for text in ("too risky", "%", "\\", "\\ su", "SHOP", "UX Designer", "ky: 10"):
        assert found(project, q=text) == [noted["id"]], text
    assert found(project, q="48214") == found(project, q="a_%z") == found(project, q="&!") == []


def test_what_waits_has_failed_is_stuck_or_left_nobody_at_work_needs_attention(project):
    waiting, failed, handing, working = (
        project.offer("infra"),
        *map(project.activate, ("qa", "staff", "dev-lead")),
    )
    ok(project.report(failed, "fail", error="No"))
    dead_end = ok(project.hand_on(handing, "ux-designer"))
    ok(project.decide("reject", dead_end))
    elsewhere = project.in_new_session()
    project.engine_answers(401)
    stuck = elsewhere.offer("secops")
    ok(project.decide("accept", stuck, headers=ASYNC))
    eventually(lambda: project.read(stuck)["lastError"])

    assert found(project, needsAttention="true") == [
        each["id"] for each in (waiting, failed, dead_end, stuck)
    ]
    assert found(project, needsAttention="false") == [handing["id"], working["id"]]
    ok(project.decide("stop", stuck))


def test_a_list_refuses_a_filter_that_it_does_not_know(project):
    for path in ("/handoffs?status=offered", "/projects?name=x", f"{project.session}/events?after=1"):
        refused = project.request("GET", path)
        assert (*refusal(refused), refused.json()["field"]) == (
            400,
            "invalid_input",
            path.split("?")[1].split("=")[0],
        )
    assert project.request("GET", "/handoffs?since=yesterday").json()["field"] == "since"
    assert project.get(f"/handoffs?cursor={'9' * 32}") == project.get(
        f"/handoffs?cursor={'9' * 32}&since=2000-01-01"
    )

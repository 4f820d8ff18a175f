import threading

from tests.support.engine import in_turn
from tests.support.project import ASYNC, at_once, ok, refusal
from tests.support.waiting import PATIENCE_SECONDS, eventually


def activate(project, budget=None, **options):
    return project.post(f"{project.path}/execution/activate", {"taskBudgetMicros": budget}, **options)


def ready(project):
    project.add_module_map("api", "web")
    return ok(project.post(f"{project.path}/git/gitlab/repository/adopt", {"externalId": "acme/a/b"}))[
        "repository"
    ]


def execution_events(project, started):
    return project.get(f"{project.path}/sessions/{started['sessionId']}/events")["items"]


def test_each_missing_thing_is_named_in_the_contracts_order(project):
    assert refusal(activate(project)) == (400, "no_module_map")
    project.add_module_map()
    ok(project.decide("reject", project.offer("arquiteto")))
    assert refusal(activate(project)) == (409, "no_arquiteto_handoff")
    assert "provisioning page" in activate(project).json()["message"]
    project.offer("dev-lead")
    assert refusal(activate(project)) == (409, "accept_dev_lead_handoff")
    project.in_new_session().offer("arquiteto")
    assert refusal(activate(project)) == (409, "accept_arquiteto_handoff")


def test_a_provisioning_that_was_cut_short_is_not_said_to_have_failed(project):
    project.add_module_map()
    project.repository_path.parent.mkdir(exist_ok=True)
    project.repository_path.write_text("in the way")
    ok(project.decide("accept", project.offer("arquiteto"), headers=ASYNC))
    ok(project.post(f"{project.session}/close"))

    assert refusal(activate(project)) == (409, "no_repository")


def test_a_project_that_forgot_its_repository_has_no_repository(project):
    ready(project)
    ok(project.request("DELETE", f"{project.path}/git/repository"))
    assert refusal(activate(project)) == (409, "no_repository")


def test_execution_with_dev_leads_offer_left_pending_and_no_repository_is_refused_before_any_effect(project):
    project.add_module_map()
    dev_lead = project.offer("dev-lead", "arquiteto")
    project.activate("infra", source="arquiteto")

    refused = activate(project, 5)

    assert refusal(refused) == (409, "accept_dev_lead_handoff")
    assert "Accept the pending handoff to Dev Lead" in refused.json()["message"]
    assert project.get(project.path)["taskBudgetMicros"] is None
    assert len(project.get(f"{project.path}/sessions")["items"]) == len(project.engine_calls) == 1
    assert not project.repository_path.exists()

    ok(project.decide("accept", dev_lead))
    assert ok(activate(project))["modules"] == ["core"]


def test_activating_again_reuses_the_session_and_calls_with_a_new_key(project):
    repository = ready(project)

    first = ok(activate(project, 7))
    assert project.add_module_map("api")["version"] == 2
    second = ok(project.post(f"{project.path}/execution/activate"))

    assert (first["modules"], second["modules"], second["sessionId"]) == (
        ["api", "web"],
        ["api"],
        first["sessionId"],
    )
    one, two = project.engine_calls
    assert one.path == f"/internal/sessions/{first['sessionId']}/execution/start"
    assert one.body == {
        "projectId": project.id,
        "modules": ["api", "web"],
        "taskBudgetMicros": 7,
        "repository": repository,
    }
    assert (one.key != two.key, two.body["taskBudgetMicros"]) == (True, 7)
    event, _ = execution_events(project, first)
    assert (event["type"], event["actor"]["id"]) == ("execution.activated", project.owner)
    assert event["payload"] == {"modules": ["api", "web"], "taskBudgetMicros": 7}


def test_simultaneous_starts_share_one_session_and_one_call(project):
    ready(project)
    released = threading.Event()
    project.engine_answers(lambda call: released.wait(PATIENCE_SECONDS) and 200)

    started = at_once(*[lambda: ok(activate(project, headers=ASYNC))] * 8)
    released.set()

    assert len({each["sessionId"] for each in started}) == 1
    assert len(eventually(lambda: execution_events(project, started[0]))) == len(project.engine_calls) == 1


def test_an_older_budget_never_lands_after_a_newer_one(project):
    ready(project)
    project.engine_answers(in_turn(503, 503, 200))

    ok(activate(project, 1, headers=ASYNC))
    started = ok(activate(project, 2, headers=ASYNC))

    eventually(lambda: len(execution_events(project, started)) == 2)
    assert [call.body["taskBudgetMicros"] for call in project.engine_calls] == [1, 1, 1, 2]


def test_a_refused_execution_is_logged(project):
    ready(project)
    project.engine_answers(422)

    started = ok(activate(project))

    [event] = execution_events(project, started)
    assert (started["status"], event["type"]) == ("failed", "execution.activation_failed")
    assert event["payload"] == {"error": started["lastError"]}

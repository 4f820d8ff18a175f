from tests.operations.test_doctor import doctor
from tests.support.project import ASYNC, ok
from tests.support.waiting import eventually
from tests.support.workflows import Workflow


def test_a_retry_under_the_old_key_is_as_old_as_the_retry(stack, project):
    project.engine_answers(503)
    project.engine_answers_stops(404)
    retried, stuck = project.offer("staff"), project.offer("qa")
    for offer in (retried, stuck):
        ok(project.decide("accept", offer, headers=ASYNC))
        eventually(lambda offer=offer: project.read(offer)["lastError"])
    first = project.read(retried)["activationId"]
    Workflow.of(project, retried).cancel()
    project.until(retried, "failed")
    stack.sql(
        "UPDATE activations SET created_at = now() - interval '3 days' WHERE project_id = %s", project.id
    )

    ok(project.decide("retry", retried, headers=ASYNC))
    eventually(lambda: "HTTP 503" in (project.read(retried)["lastError"] or ""))

    visit = doctor(stack, "--stuck-after", 3600)
    assert project.read(retried)["activationId"] == first
    ok(project.post(f"{project.session}/close"))
    assert "has been activating for 3" in visit.about(stuck["id"])
    assert retried["id"] not in visit.text

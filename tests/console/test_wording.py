from tests.support.project import ok


def test_whatever_the_engine_logs_is_a_line_of_the_timeline(project):
    event = {"type": "chat.message", "actorKind": "agent", "actorId": "dev-lead"}
    for payload in ({}, {"text": "a\0b", "nested": {"ç": [1]}}, {"text": "x" * 500_000}):
        ok(project.engine_post("events", **event, payload=payload))

    lines = project.get(f"/console{project.session}/timeline")

    assert {line["sentence"] for line in lines} == {"Dev Lead logged chat.message."}
    assert [line["fields"] for line in lines] == [None, [["text", "a\0b"], ["nested", '{"ç": [1]}']], []]


def test_the_inbox_holds_only_what_the_user_may_see_and_could_still_resume(stack, project):
    foreign = stack.project().offer()
    assert project.get(f"/console/inbox?keep={foreign['id']}")["items"] == []

    def failed_in(session, agent):
        offer = session.offer(agent)
        ok(session.decide("accept", offer))
        return session.until(offer, "failed")["id"]

    project.engine_answers(422)
    closed = project.in_new_session()
    resumable, _, _ = failed_in(project, "qa"), failed_in(project, "staff"), failed_in(closed, "infra")
    ok(closed.post(f"{closed.session}/close"))
    project.engine_answers(202)
    project.activate("staff")

    inbox = project.get("/console/inbox?state=failed")
    assert ([each["handoff"]["id"] for each in inbox["items"]], inbox["total"]) == ([resumable], 1)

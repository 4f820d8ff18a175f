from uuid import uuid4

import pytest

from tests.support.project import ASYNC, at_once, ok, refusal

HANDOFF_FIELDS = {
    *("id", "projectId", "sessionId", "fromAgent", "toAgent", "artifactId", "status", "stage", "decidedBy"),
    *("note", "lastError", "aceiteAutomatico", "willProvision", "expiresAt", "workflowId", "createdAt"),
    *("updatedAt", "task", "activationId", "decidedAt", "approvals", "approvalsNeeded", "revision"),
}


def test_a_first_offer_is_created_and_logged(project):
    offer = project.offer("dev-lead", "arquiteto", artifactId="adr-1", context={"b": 1, "a": 2})

    assert offer.keys() == HANDOFF_FIELDS | {"desfecho", "message"}
    assert (offer["desfecho"], offer["status"], offer["stage"]) == ("criado", "offered", None)
    assert (offer["willProvision"], offer["expiresAt"]) == (True, None)
    assert offer["workflowId"] == f"handoff-{offer['id']}"
    assert "waits for a person" in offer["message"]
    single = project.read(offer)
    assert single.keys() == HANDOFF_FIELDS | {"context", "output"}
    assert list(single["context"].items()) == [("b", 1), ("a", 2)]
    assert [each.keys() for each in project.get(f"{project.session}/handoffs")] == [HANDOFF_FIELDS]
    assert ok(project.engine_get(f"handoffs/{offer['id']}")) == single | {"message": offer["message"]}
    [event] = project.events()
    assert (event["type"], event["actor"]) == ("handoff.offered", {"kind": "agent", "id": "arquiteto"})
    assert event["payload"] == {
        "handoffId": offer["id"],
        "toAgent": "dev-lead",
        "fromAgent": "arquiteto",
        "artifactId": "adr-1",
    }


@pytest.mark.parametrize(
    ("repeat", "outcome"),
    [
        ({}, "ja_oferecido"),
        ({"artifactId": "a", "context": {"y": 2, "x": 1}}, "ja_oferecido"),
        ({"artifactId": None, "context": None, "seAusente": None}, "ja_oferecido"),
        ({"artifactId": "b", "seAusente": True}, "ja_oferecido"),
        ({"artifactId": "b"}, "substituiu_oferta"),
        ({"context": {"x": True, "y": 2}}, "substituiu_oferta"),
        ({"context": {}}, "substituiu_oferta"),
    ],
)
def test_a_second_offer_repeats_or_replaces_the_first(project, repeat, outcome):
    first = project.offer(artifactId="a", context={"x": 1, "y": 2})
    second = project.offer(**repeat)

    assert second["desfecho"] == outcome
    repeated = outcome == "ja_oferecido"
    assert (second["id"] == first["id"]) == repeated
    assert project.read(first)["status"] == ("offered" if repeated else "superseded")
    assert len(project.events()) == (1 if repeated else 3)


def test_an_offer_from_another_session_supersedes_in_the_old_offers_session(project):
    old, later = project.offer(), project.in_new_session()
    assert later.offer(seAusente=True)["id"] == old["id"]

    new = later.offer()

    [event] = project.events("handoff.superseded")
    assert event["actor"] == {"kind": "system", "id": "handoff-lifecycle"}
    assert event["payload"] == {
        "handoffId": old["id"],
        "toAgent": "staff",
        "motivo": "nova_oferta",
        "substitutaId": new["id"],
    }
    assert later.event_types() == ["handoff.offered"]


@pytest.mark.parametrize("engine_status", [202, 503], ids=["active", "on its way"])
def test_no_offer_goes_to_a_live_agent_until_its_session_closes(project, engine_status):
    project.engine_answers(engine_status)
    ok(project.decide("accept", project.offer(), headers=ASYNC if engine_status == 503 else None))
    later = project.in_new_session()

    for refused in (
        later.try_offer(seAusente=True),
        later.post(f"{later.session}/handoffs", {"toAgent": "staff"}),
    ):
        assert refusal(refused) == (409, "agente_ja_ativo")
        assert (refused.json()["toAgent"], refused.json()["sessionId"]) == ("staff", project.session_id)
    assert later.events() == later.get(f"{later.session}/handoffs") == []

    ok(project.post(f"{project.session}/close"))
    assert later.offer()["desfecho"] == "criado"


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("po", "self_handoff"),
        ("dev-backend", "target_is_subagent"),
        ("Dev-Backend", "target_is_subagent"),
        ("Dev API", "target_is_subagent"),
        ("qa-automacao", "target_is_subagent"),
        ("qa-performance-seguranca", "target_is_subagent"),
        ("infra-workflows", "target_is_subagent"),
    ],
)
def test_an_agent_may_not_offer_to_itself_or_a_subagent(project, target, reason):
    assert refusal(project.try_offer(target)) == (400, reason)
    assert project.events() == []


def test_an_agent_may_offer_outside_the_catalogue_and_a_person_may_not(project):
    assert project.activate("secops")["toAgent"] == "secops"
    for target, reason in (("psicologo", "agent_not_addressable"), ("dev-api", "target_is_subagent")):
        assert refusal(project.post(f"{project.session}/handoffs", {"toAgent": target})) == (400, reason)
    addressable = {"criativo", "po", "arquiteto", "ux-designer", "staff", "dev-lead", "qa", "infra"}
    assert {agent["id"] for agent in project.get("/agents")} == addressable


def test_an_agents_id_typed_loosely_is_still_that_agent(project):
    offer = project.offer(" Arquiteto\n", "PO")
    assert (offer["fromAgent"], offer["toAgent"], offer["willProvision"]) == ("po", "arquiteto", True)


def test_a_manual_offer_comes_from_the_last_activated_agent(project):
    def manual(target):
        return ok(project.post(f"{project.session}/handoffs", {"toAgent": target}))

    first = manual("qa")
    assert first.keys() == HANDOFF_FIELDS | {"desfecho"}
    assert (first["fromAgent"], first["aceiteAutomatico"]) == ("usuario", None)
    assert project.events()[0]["actor"] == {"kind": "user", "id": project.owner}

    project.activate("staff")
    project.activate("ux-designer")
    assert manual("infra")["fromAgent"] == "ux-designer"


def test_simultaneous_offers_leave_one_pending(project):
    offers = at_once(*(lambda n=n: project.offer(artifactId=str(n)) for n in range(12)))

    assert sorted(offer["desfecho"] for offer in offers) == ["criado"] + ["substituiu_oferta"] * 11
    statuses = [each["status"] for each in project.get(f"{project.session}/handoffs")]
    assert statuses == ["superseded"] * 11 + ["offered"]


def test_the_same_key_gives_the_first_result_even_after_an_auto_accept(project):
    project.cover_backlog()
    key = {"Idempotency-Key": str(uuid4())}

    answers = at_once(*[lambda: project.offer("arquiteto", headers=key)] * 4)
    answers.append(project.offer("arquiteto", headers=key))

    assert {(each["id"], each["desfecho"], each["stage"]) for each in answers} == {
        (answers[0]["id"], "criado", "active")
    }
    assert all(each["aceiteAutomatico"]["aceito"] for each in answers)
    assert refusal(project.try_offer("qa", headers=key)) == (422, "idempotency_key_reused")
    assert len(project.engine_calls) == len(project.events("handoff.offered")) == 1


@pytest.mark.parametrize(
    ("route", "body", "other"),
    [
        (
            "events",
            {"type": "agent.said", "actorKind": "agent", "actorId": "po", "payload": {}},
            {"type": "x"},
        ),
        ("stories", {"title": "One", "businessRuleIds": []}, {"title": "Two"}),
        ("module-map", {"modules": [{"name": "a"}]}, {"modules": [{"name": "a", "stack": "go"}]}),
    ],
)
def test_the_engines_other_writes_honour_the_key(project, route, body, other):
    key = {"Idempotency-Key": "k"}
    assert ok(project.engine_post(route, key, **body)) == ok(project.engine_post(route, key, **body))
    assert refusal(project.engine_post(route, key, **body | other)) == (422, "idempotency_key_reused")


@pytest.mark.parametrize("typed", ["Dev Lead", "dev_lead", "DEV  LEAD"])
def test_an_agents_name_is_that_agent_and_gets_its_repository(project, typed):
    assert project.activate(typed, source="UX Designer")["fromAgent"] == "ux-designer"
    [call] = project.engine_calls
    assert (call.body["agent"], call.body["repository"]["origin"]) == ("dev-lead", "created")


def test_unlisted_ids_that_match_are_one_agent_and_are_said_to_be_unlisted(project):
    first = project.offer("Sec Ops")
    assert "the pipeline does not list" in first["message"]
    assert "the pipeline does not list" in project.get(f"/console{project.session}")["cards"][0]["standing"]
    assert project.offer("sec_ops")["id"] == first["id"]
    assert refusal(project.try_offer("sec-ops", "SEC OPS")) == (400, "self_handoff")

    ok(project.decide("accept", first))

    assert refusal(project.try_offer("sec-ops")) == (409, "agente_ja_ativo")
    assert [call.body["agent"] for call in project.engine_calls] == ["Sec Ops"]


def test_a_repeat_under_the_same_key_is_told_what_is_true_now(project):
    key = {"Idempotency-Key": "first"}
    offer = project.offer("qa", headers=key)
    ok(project.decide("accept", offer))

    repeat = project.offer("qa", headers=key)

    assert (repeat["id"], repeat["desfecho"], repeat["stage"]) == (offer["id"], "criado", "active")
    assert "QA is active" in repeat["message"]
    late = {"Idempotency-Key": "second"}
    assert project.try_offer("qa", headers=late).json()["message"].startswith("QA is already active")
    again = project.try_offer("qa", headers=late)
    assert refusal(again) == (409, "agente_ja_ativo")
    assert again.json()["message"].startswith("When it was first sent")

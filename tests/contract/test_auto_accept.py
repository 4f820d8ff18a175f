import asyncio
from contextlib import closing
from uuid import uuid4

import pytest

from domain.offers import Offer
from lifecycle import judging, offering
from service import connections
from service.settings import Settings
from tests.support.project import ok, refusal
from tests.support.races import in_order
from tests.support.workflows import Workflow

SYSTEM = {"kind": "system", "id": "handoff-auto-accept"}


def waiting_though_covered(project):
    """The PO's offer, from before the backlog was covered. Its workflow has come to rest."""
    offer = project.offer("arquiteto")
    Workflow.of(project, offer).state()
    project.cover_backlog()
    return offer


def judged_later(project, between):
    """The PO's offer, as when its conditions are costly: recorded in one transaction, judged in another."""
    offer, request_id = Offer(**Workflow(project, "").argument("arquiteto")), uuid4()
    with closing(connections.open_database(Settings(**project.deployment.settings))) as database:
        asyncio.run(database.write(offering.by_agent, request_id, offer))
        meanwhile = between()
        judged = asyncio.run(judging.judge(database, offer.project_id, request_id))
    return offering.answer(*judged).model_dump(mode="json"), meanwhile


def test_a_covered_backlog_is_accepted_with_no_click(project):
    opener = project.member("developer")
    project = project.in_new_session(opener)
    project.add_story(project.add_rule(), project.add_rule())

    offer = project.offer("arquiteto")

    criterion = {"regras": 2, "cobertas": 2, "repositorio": "a_provisionar_local"}
    assert offer["aceiteAutomatico"] == {"aceito": True, "criterio": criterion}
    assert (offer["status"], offer["stage"], offer["decidedBy"]) == ("accepted", "active", SYSTEM)
    assert "Arquiteto is active; do not offer to it again" in offer["message"]
    assert project.event_types() == [
        "handoff.offered",
        "handoff.accepted",
        "repository.provisioned",
        "agent.activated",
    ]
    [accepted], [activated] = project.events("handoff.accepted"), project.events("agent.activated")
    assert accepted["actor"] == activated["actor"] == SYSTEM
    assert accepted["payload"] == {
        "handoffId": offer["id"],
        "toAgent": "arquiteto",
        "automatico": True,
        "emNomeDe": opener,
        "criterio": criterion,
    }
    assert project.get(f"{project.path}/git/repository")["provisionedBy"] == opener
    assert refusal(project.try_offer("arquiteto")) == (409, "agente_ja_ativo")


def test_the_first_check_that_fails_is_the_reason_and_each_repeat_is_judged_anew(project):
    opener = project.member("developer")
    project = project.in_new_session(opener)
    ok(project.request("PUT", f"{project.path}/members/{opener}", {"role": "viewer"}))
    ok(project.request("PUT", f"{project.path}/git/connections/github"))

    def reason():
        offer = project.offer("arquiteto")
        assert project.read(offer)["aceiteAutomatico"] == offer["aceiteAutomatico"]
        return offer["aceiteAutomatico"].get("motivo")

    assert reason() == "sem_regras_de_negocio"
    rule = project.add_rule()
    assert reason() == "regras_sem_historia"
    project.add_story(rule)
    assert reason() == "credencial_de_git_no_projeto"
    ok(project.request("DELETE", f"{project.path}/git/connections/github"))
    assert reason() == "autor_sem_papel"
    assert project.event_types() == ["handoff.offered"]
    ok(project.request("PUT", f"{project.path}/members/{opener}", {"role": "developer"}))
    assert reason() is None


def test_a_remote_repository_needs_a_click_and_a_local_one_does_not(stack):
    remote, local = stack.project(), stack.project()
    ok(remote.post(f"{remote.path}/git/github/repository/adopt", {"externalId": "acme/shop"}))
    ok(remote.request("PUT", f"{remote.path}/git/connections/github"))
    ok(local.post(f"{local.path}/git/local/repository"))
    remote.cover_backlog()
    local.cover_backlog()

    assert remote.offer("arquiteto")["aceiteAutomatico"] == {
        "aceito": False,
        "motivo": "repositorio_nao_local",
    }
    assert local.offer("arquiteto")["aceiteAutomatico"]["criterio"]["repositorio"] == "local"


@pytest.mark.parametrize(("source", "target"), [("criativo", "arquiteto"), ("po", "dev-lead")])
def test_no_other_pair_is_accepted_automatically(project, source, target):
    project.cover_backlog()
    assert project.offer(target, source)["aceiteAutomatico"] == {
        "aceito": False,
        "motivo": "nao_e_po_para_arquiteto",
    }


@pytest.mark.parametrize("first", ["manual", "another agent's", "another session's"])
def test_the_pos_repeat_does_not_accept_an_offer_that_is_not_its_own(project, first):
    if first == "manual":
        project.activate("po", source="criativo")
        offer = ok(project.post(f"{project.session}/handoffs", {"toAgent": "arquiteto"}))
        assert offer["fromAgent"] == "po"
    elif first == "another agent's":
        offer = project.offer("arquiteto", "criativo")
    else:
        offer = project.in_new_session().offer("arquiteto")
    project.cover_backlog()

    repeat = project.offer("arquiteto", seAusente=True)

    assert (repeat["id"], repeat["status"]) == (offer["id"], "offered")
    assert repeat["aceiteAutomatico"]["motivo"] == "nao_e_po_para_arquiteto"
    assert (project.read(offer)["aceiteAutomatico"] is None) == (first == "manual")


def test_another_agents_repeat_neither_accepts_the_pos_offer_nor_changes_its_verdict(project):
    offer = waiting_though_covered(project)

    repeat = project.offer("arquiteto", "criativo")

    assert (repeat["status"], repeat["aceiteAutomatico"]["motivo"]) == ("offered", "nao_e_po_para_arquiteto")
    assert "offer again" not in repeat["message"]
    assert project.read(offer)["aceiteAutomatico"] == offer["aceiteAutomatico"]


def test_another_agents_repeat_between_the_pos_offer_and_its_verdict_does_not_take_that_verdict(deploy):
    deployment = deploy()
    deployment.start("api")  # With no worker, which would judge the offer first.
    project = deployment.project()
    project.cover_backlog()

    offer, repeat = judged_later(project, lambda: project.offer("arquiteto", "criativo"))

    assert (repeat["id"], repeat["status"]) == (offer["id"], "offered")
    assert repeat["aceiteAutomatico"] == {"aceito": False, "motivo": "nao_e_po_para_arquiteto"}
    assert offer["aceiteAutomatico"]["aceito"]
    assert project.read(offer)["aceiteAutomatico"] == offer["aceiteAutomatico"]


def test_a_broken_attempt_leaves_the_offer_waiting_for_a_person(deploy):
    deployment = deploy()
    deployment.start("up")
    project = deployment.project()
    project.cover_backlog()
    deployment.sql("ALTER TABLE project_git_connections RENAME TO elsewhere")

    offer = project.offer("arquiteto")

    assert (offer["status"], offer["aceiteAutomatico"]) == ("offered", {"aceito": False, "motivo": "falhou"})
    [event] = project.events("handoff.auto_accept_failed")
    assert (event["actor"], event["payload"]["origem"]) == (SYSTEM, "infra")
    assert "SELECT" not in event["payload"]["error"]
    assert ok(project.decide("accept", offer))["stage"] == "active"


def test_an_engine_outage_is_not_a_broken_attempt(project):
    project.cover_backlog()
    project.engine_answers(503)

    offer = project.offer("arquiteto")

    assert (offer["aceiteAutomatico"]["aceito"], offer["stage"]) == (True, "activating")
    assert "is being started" in offer["message"]
    project.engine_answers(200)
    assert project.until(offer, "active")["lastError"] is None


def test_a_reset_never_turns_a_no_into_a_yes(project):
    workflow = Workflow.offer(project, "arquiteto")
    assert workflow.state()["aceiteAutomatico"]["motivo"] == "sem_regras_de_negocio"
    project.cover_backlog()

    workflow.reset()

    assert workflow.state()["status"] == "offered"
    assert project.event_types() == ["handoff.offered"]


def test_a_rejection_just_ahead_of_a_repeat_stands_and_the_repeat_is_a_new_offer(project):
    offer = waiting_though_covered(project)

    rejection, repeat = in_order(
        project, lambda: project.decide("reject", offer), lambda: project.offer("arquiteto")
    )

    assert ok(rejection)["status"] == project.read(offer)["status"] == "rejected"
    assert (repeat["desfecho"], repeat["status"]) == ("criado", "accepted")


def test_a_rejection_between_a_repeat_and_its_verdict_wins(project):
    offer = waiting_though_covered(project)

    repeat, rejection = judged_later(project, lambda: project.decide("reject", offer))

    assert (repeat["id"], repeat["aceiteAutomatico"].get("motivo")) == (offer["id"], "oferta_nao_pendente")
    assert ok(rejection)["status"] == Workflow.of(project, offer).result()["status"] == "rejected"
    assert project.read(offer)["aceiteAutomatico"] == offer["aceiteAutomatico"]
    assert (project.event_types(), project.engine_calls) == (["handoff.offered", "handoff.rejected"], [])


def test_a_rejection_just_behind_the_verdict_loses_and_is_told(project):
    offer = waiting_though_covered(project)

    repeat, rejection = in_order(
        project, lambda: project.offer("arquiteto"), lambda: project.decide("reject", offer)
    )

    assert repeat["aceiteAutomatico"]["aceito"]
    assert refusal(rejection) == (409, "handoff_not_offered")
    assert rejection.json()["decidedBy"] == project.until(offer, "active")["decidedBy"] == SYSTEM
    assert not project.events("handoff.rejected")


def test_coverage_names_each_rules_stories_across_sessions(stack, project):
    first, second = project.add_rule("First"), project.in_new_session().add_rule("Second")
    stories = {project.add_story(first, first), project.add_story(first)}

    coverage = project.get(f"{project.path}/coverage")

    assert coverage == ok(project.engine_get("coverage"))
    assert set(coverage["rules"][0].pop("coveredByStoryIds")) == stories
    assert coverage == {
        "rules": [
            {"ruleId": first, "title": "First", "covered": True},
            {"ruleId": second, "title": "Second", "coveredByStoryIds": [], "covered": False},
        ],
        "uncoveredCount": 1,
    }
    foreign = project.engine_post("stories", title="x", businessRuleIds=[stack.project().add_rule()])
    assert refusal(foreign) == (400, "unknown_business_rule")

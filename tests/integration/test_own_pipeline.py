"""A running service under a pipeline that is not the default."""

import re
import unicodedata
from datetime import datetime
from urllib.parse import quote

import pytest

from tests.support.deployment import Deployment
from tests.support.project import ok, refusal
from tests.support.waiting import eventually
from tests.support.workflows import Workflow

# The longest name that is allowed, in characters of four bytes.
LONG_NAME = "𠮷" * 255
NEWSROOM = f"""
needs_repository = ["編集者", "copy-desk"]

[offers]
expires_in_seconds = 7200

[[auto_accept]]
from = "репортёр"
to = "編集者"
requires = []

[[auto_accept]]
from = "репортёр"
to = "مدقق"
requires = ["has_business_rules"]

[[auto_accept]]
from = "مدقق"
to = "revisão final"
requires = ["no_git_connection"]

[agents."репортёр"]
name = "Репортёр"
starts_without_handoff = true

[agents."編集者"]
name = "編集長"

[agents."مدقق"]

[agents."revisão final"]
name = "{LONG_NAME}"

[agents.copy-desk]
name = "Copy Desk"
kind = "lead"
subagents = ["校正-*"]
"""
REPORTER, EDITOR, CHECKER, REVIEWER = "репортёр", "編集者", "مدقق", "revisão final"


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("newsroom")
    (folder / "pipeline.toml").write_text(NEWSROOM, encoding="utf-8-sig", newline="\r\n")
    with Deployment(folder, servers, pipeline=folder / "pipeline.toml") as deployment:
        deployment.start("up")
        yield deployment


def verdict(project, to, source=REPORTER):
    return project.offer(to, source)["aceiteAutomatico"]


def start(project, agent):
    return project.post(f"{project.session}/agents/{quote(agent)}/start")


def why_no_execution(project):
    return refusal(project.post(f"{project.path}/execution/activate"))[1]


def test_people_address_the_files_agents_and_no_others(project):
    def manual(to):
        return project.post(f"{project.session}/handoffs", {"toAgent": to})

    agents = project.get("/agents")

    assert [(each["id"], each["name"], each["kind"]) for each in agents] == [
        (REPORTER, "Репортёр", "solo"),
        (EDITOR, "編集長", "solo"),
        (CHECKER, CHECKER, "solo"),
        (REVIEWER, LONG_NAME, "solo"),
        ("copy-desk", "Copy Desk", "lead"),
    ]
    assert refusal(manual("arquiteto")) == (400, "agent_not_addressable")
    assert refusal(manual("校正-1")) == (400, "target_is_subagent")
    assert ok(manual(unicodedata.normalize("NFD", " REVISÃO Final ")))["toAgent"] == REVIEWER


@pytest.mark.parametrize("target", [EDITOR, CHECKER, REVIEWER])
def test_a_name_in_any_script_goes_from_the_offer_to_the_engine_and_temporal(project, target):
    offer = project.offer(target, "copy-desk")
    workflow = Workflow.of(project, offer)
    ok(project.decide("accept", offer))

    assert workflow.result()["stage"] == "active"
    assert [call.body["agent"] for call in project.engine_calls] == [target]
    assert project.repository_path.exists() == (target == EDITOR)

    async def labels(client):
        query = f"HandoffProject = '{project.id}' AND HandoffTo = '{target}' AND HandoffState = 'active'"
        found = [each.id async for each in client.list_workflows(query)]
        return found and await (await client.get_workflow_handle(found[0]).describe()).static_summary()

    shown = {EDITOR: "編集長", CHECKER: CHECKER, REVIEWER: LONG_NAME[:40]}[target]
    assert eventually(lambda: workflow.with_client(labels)).startswith(f"Copy Desk → {shown}")


def test_only_the_agent_that_the_file_names_starts_without_a_handoff(project):
    assert refusal(start(project, "criativo")) == (403, "no_accepted_handoff")
    assert refusal(start(project, EDITOR)) == (403, "no_accepted_handoff")

    assert ok(start(project, REPORTER.upper()))["agent"] == REPORTER
    [call] = eventually(lambda: project.engine_calls)
    assert call.body["agent"] == REPORTER


def test_the_files_deadline_applies_where_an_offer_asks_for_none(project):
    def lifetime(offer):
        return (
            datetime.fromisoformat(offer["expiresAt"]) - datetime.fromisoformat(offer["createdAt"])
        ).seconds

    manual = ok(project.post(f"{project.session}/handoffs", {"toAgent": EDITOR}))

    assert lifetime(manual) == pytest.approx(7200, abs=1)
    assert lifetime(project.offer("copy-desk", EDITOR)) == pytest.approx(7200, abs=1)
    assert lifetime(project.offer(CHECKER, EDITOR, expiresInSeconds=60)) == pytest.approx(60, abs=1)


def test_a_rule_that_requires_nothing_accepts_an_empty_backlog_and_provisions_first(project):
    offer = Workflow.offer(project, EDITOR, REPORTER.upper()).result()

    criterion = {"regras": 0, "cobertas": 0, "repositorio": "a_provisionar_local"}
    assert (offer["stage"], offer["aceiteAutomatico"]) == ("active", {"aceito": True, "criterio": criterion})
    assert project.engine_calls[0].body["repository"]["provider"] == "local"


def test_a_rule_asks_for_the_conditions_that_it_names_and_no_more(project):
    assert verdict(project, CHECKER)["motivo"] == "sem_regras_de_negocio"
    project.add_rule()
    ok(project.request("PUT", f"{project.path}/git/connections/github"))
    ok(project.post(f"{project.path}/git/github/repository/adopt", {"externalId": "news/room"}))

    assert verdict(project, CHECKER)["criterio"] == {"regras": 1, "cobertas": 0, "repositorio": "nao_exigido"}
    assert verdict(project, REVIEWER, CHECKER)["motivo"] == "credencial_de_git_no_projeto"


def test_a_target_that_needs_a_repository_always_needs_a_local_one_and_no_connection(project):
    ok(project.request("PUT", f"{project.path}/git/connections/github"))
    assert verdict(project, EDITOR)["motivo"] == "credencial_de_git_no_projeto"

    ok(project.post(f"{project.path}/git/github/repository/adopt", {"externalId": "news/room"}))
    assert verdict(project, EDITOR)["motivo"] == "repositorio_nao_local"


def test_every_rule_needs_the_sessions_opener_to_have_the_role_still(project):
    opener = project.member("developer")
    theirs = project.in_new_session(opener)
    ok(project.request("PUT", f"{project.path}/members/{opener}", {"role": "viewer"}))

    assert verdict(theirs, EDITOR)["motivo"] == "autor_sem_papel"
    assert verdict(theirs, REVIEWER, CHECKER)["motivo"] == "autor_sem_papel"


def test_an_id_that_the_file_does_not_list_is_refused_with_those_that_it_does(project):
    for to, source, field in (("copy-dsek", EDITOR, "toAgent"), (EDITOR, "po", "fromAgent")):
        refused = project.try_offer(to, source)
        assert (*refusal(refused), refused.json()["field"]) == (400, "unknown_agent", field)
        assert refused.json()["agents"] == [REPORTER, EDITOR, CHECKER, REVIEWER, "copy-desk"]
        assert ", ".join(refused.json()["agents"]) in refused.json()["message"]
    assert project.events() == []


def test_an_agent_is_found_by_its_name_and_a_pair_with_no_rule_waits(project):
    offer = project.offer("編集長", "校正 1")
    assert (offer["toAgent"], offer["willProvision"]) == (EDITOR, True)
    assert offer["aceiteAutomatico"] == {"aceito": False, "motivo": "sem_regra_de_aceite"}


def test_executions_reasons_name_the_files_doors(project):
    project.add_module_map()
    assert why_no_execution(project) == f"no_{EDITOR}_handoff"
    project.offer("copy-desk", CHECKER)
    assert why_no_execution(project) == "accept_copy_desk_handoff"
    offer = project.offer(EDITOR, CHECKER)
    assert why_no_execution(project) == f"accept_{EDITOR}_handoff"

    ok(project.decide("accept", offer))
    project.until(offer, "active")
    assert ok(project.post(f"{project.path}/execution/activate"))["modules"] == ["core"]


def test_nothing_that_the_service_says_names_an_agent_of_the_default(project):
    project.add_module_map()
    answers = [
        project.post(f"{project.path}/execution/activate"),
        project.post(f"{project.session}/handoffs", {"toAgent": "nobody"}),
        start(project, EDITOR),
        project.try_offer("copy-desk", REPORTER),
        project.post(f"{project.path}/execution/activate"),
        project.try_offer(EDITOR, REPORTER),
        project.try_offer(EDITOR, REPORTER),
        *(project.request("GET", path) for path in (f"{project.session}/events", "/agents", "/openapi.json")),
    ]

    said = "\n".join(answer.text for answer in answers)
    assert "編集長" in said
    assert re.findall(r"(?i)criativo|arquiteto|dev[-_ ]lead|ux-designer|\bstaff\b|\bpo\b", said) == []


def test_waiting_offers_go_on_after_the_file_changes(deploy, tmp_path):
    path = tmp_path / "pipeline.toml"
    path.write_text(
        'needs_repository = ["old"]\n[agents.old]\nname = "Old"\n[agents.kept]\n[agents.paired]\n'
    )
    deployment = deploy(pipeline=path)
    before = deployment.start("up")
    project = deployment.project()
    removed, paired = (Workflow.offer(project, to, "kept") for to in ("old", "paired"))
    new_door = Workflow.of(project, project.offer("kept", "old"))
    runs = [(each.state()["status"], each.describe().run_id) for each in (removed, paired, new_door)]
    before.stop()
    path.write_text(
        'needs_repository = ["kept"]\n[offers]\nexpires_in_seconds = 0.5\n'
        "[agents.anyone]\n[agents.kept]\n[agents.paired]\n"
        '[[auto_accept]]\nfrom = "kept"\nto = "paired"\nrequires = []\n'
    )
    after = deployment.start("up")

    # The new default deadline ends a new offer, and neither it nor the new rule touches the old ones.
    project.until(project.offer("anyone", "kept"), "expired")
    assert [(each.state()["status"], each.describe().run_id) for each in (removed, paired, new_door)] == runs

    removed.decide("accept")
    assert removed.result()["message"].startswith(
        "The handoff to old, an agent that the pipeline does not list,"
    )
    assert not project.repository_path.exists()
    ok(project.decide("accept", new_door.handoff))
    assert new_door.result()["stage"] == "active" and project.repository_path.exists()
    assert project.offer("paired", "kept")["aceiteAutomatico"]["aceito"]
    assert paired.result()["stage"] == "active"
    assert "nondetermin" not in after.output.lower()

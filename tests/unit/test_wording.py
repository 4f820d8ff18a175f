import pytest

from api.console import sentences
from domain.events import AuditType, EventType
from domain.handoffs import LIFECYCLE, Criterion
from service import pipeline_file


@pytest.mark.parametrize("type", EventType)
def test_every_event_that_handoff_logs_has_a_sentence_that_uses_agents_names(type):
    payload = {"toAgent": "dev-lead", "substitutaId": None, "userId": None, "reason": "x", "modules": ["a"]}
    sentence, _ = sentences.tell(pipeline_file.load(None), type.value, LIFECYCLE, payload)
    assert sentence.endswith(".") and "None" not in sentence and "dev-lead" not in sentence


@pytest.mark.parametrize(
    ("rules", "covered", "repository", "words"),
    [
        (1, 1, "a_provisionar_local", "covers the only business rule and the repository will be local."),
        (5000, 4, "nao_exigido", "because a pipeline rule allows it."),
        (0, 0, "local", "a pipeline rule allows it and the repository is local."),
    ],
)
def test_the_grounds_claim_no_more_than_the_criterion_holds(rules, covered, repository, words):
    criterion = Criterion(rules=rules, covered=covered, repository=repository)
    assert sentences.grounds(criterion, "ana").endswith(words)


@pytest.mark.parametrize("type", AuditType)
def test_every_entry_of_the_audit_feed_has_a_sentence(type):
    payload = dict.fromkeys(["name", "userId", "role", "externalId", "provider", "defaultBranch"], "x")
    sentence, _ = sentences.tell_of_the_team(pipeline_file.load(None), type.value, LIFECYCLE, payload)
    assert sentence.startswith("Handoff ") and "None" not in sentence


@pytest.mark.parametrize(
    ("error", "words"),
    [
        ("The engine refused the start with HTTP 422.", "QA could not be started."),
        ("The session was closed before the engine took the start.", "The start of QA was cut short."),
        ("An operator terminated the workflow.", "The start of QA was cut short."),
    ],
)
def test_only_a_refused_start_could_not_be_started(error, words):
    payload = {"toAgent": "qa", "error": error}
    assert sentences.tell(pipeline_file.load(None), "agent.activation_failed", LIFECYCLE, payload)[0] == words

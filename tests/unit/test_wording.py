import pytest

from api.console import sentences
from domain.events import EventType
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
        (5000, 4, "nao_exigido", "covers 4 of 5,000 business rules."),
        (0, 0, "local", "asks for no business rules and the repository is local."),
    ],
)
def test_the_grounds_claim_no_more_than_the_criterion_holds(rules, covered, repository, words):
    criterion = Criterion(rules=rules, covered=covered, repository=repository)
    assert sentences.grounds(criterion, "ana").endswith(words)

import json
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from cli.mcp.arguments import FinishArguments, OfferArguments, WaitArguments, mended


def offer(**arguments):
    return OfferArguments.model_validate({"to_agent": "qa", **arguments})


@pytest.mark.parametrize(
    ("sent", "clean"),
    [
        ({"context": ' {"a": [1]}'}, {"context": {"a": [1]}}),
        ({"context": '{"a": "two\nlines"}'}, {"context": {"a": "two\nlines"}}),
        ({"expires_in_seconds": " 3600 "}, {"expires_in_seconds": 3600}),
        ({"artifact_id": 42, "done": "True"}, {"artifact_id": "42", "done": True}),
        *(
            (dict.fromkeys(OfferArguments.model_fields.keys() - {"to_agent"}, empty), {})
            for empty in ("", " ", None)
        ),
    ],
)
def test_what_models_send_is_what_they_mean(sent, clean):
    assert offer(**sent).model_dump() == offer().model_dump() | clean


@pytest.mark.parametrize("context", ["42", "null", "[draft] ready", '{"cut": "of', "[NaN]", 0, False, [], {}])
def test_any_other_context_stays_as_it_is(context):
    assert json.dumps(offer(context=context).context) == json.dumps(context)


@pytest.mark.parametrize(
    "name",
    [
        *("toolCallId", "tool_call_id", "sessionId", "chatInput", "action", "tool", "id", "_meta", "reason"),
        *("security_context", "task_progress", "wait_for_previous", "request_heartbeat", "explanation", ""),
    ],
)
def test_a_clients_own_argument_is_ignored(name):
    which = {"handoff_id": str(uuid4())}
    for kind, arguments in (
        (OfferArguments, {"to_agent": "qa"}),
        (WaitArguments, which),
        (FinishArguments, {}),
    ):
        assert kind.model_validate(arguments | {name: "x"}) == kind.model_validate(arguments)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        *((name, "mean context") for name in ("contxt", "Context", "content", "context_summary")),
        *((name, "mean artifact_id") for name in ("artifactId", "artifact", "artefact_id", "ARTIFACT_ID")),
        *((name, "mean expires_in_seconds") for name in ("expires_in", "expiresAt", "expires_in_minutes")),
        *((name, "mean task") for name in ("task_id", "tasks")),
        *((name, "mean done") for name in ("is_done", "completes", "completed")),
        ("toAgent", "mean to_agent"),
        ("fromAgent", "as yourself"),
        ("note", "into context"),
    ],
)
def test_a_near_miss_is_an_error_that_names_the_real_argument(name, said):
    with pytest.raises(ValidationError, match=f"{name}: is not an argument; .*{said}"):
        offer(**{name: "x"})


@pytest.mark.parametrize("seconds", [True, "an hour", "nan", 0, -1])
def test_what_is_no_duration_is_refused(seconds):
    with pytest.raises(ValidationError, match="expires_in_seconds"):
        offer(expires_in_seconds=seconds)


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "😀", "\\", "ud83d", '"', "é"])).map("".join))
def test_only_halves_of_surrogate_pairs_are_mended(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    assert json.loads(mended(json.dumps(text))) == expected

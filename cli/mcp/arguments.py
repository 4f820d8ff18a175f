"""The tools' arguments: plain schemas going out, and whatever models and their clients send coming in.

The docstrings and descriptions are for the model.
"""

import json
import re
from difflib import SequenceMatcher
from typing import Annotated, Any, ClassVar, Literal, NoReturn
from uuid import UUID

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from domain.wire import MAX_WAIT_SECONDS, AgentId, Identifier, Json, Note

# Escaped backslashes and whole pairs are matched first, so that they stay as they are.
_HALF_A_PAIR = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")
_NEAR = 0.75
_MOST_WAIT_SECONDS = 3600


def mended(json_text: str) -> str:
    """With U+FFFD for each half of a surrogate pair, which strict parsers refuse."""
    return _HALF_A_PAIR.sub(lambda found: r"\ufffd" if found[1] else found[0], json_text)


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


def _unpacked(value: Any) -> Any:
    """A string that holds an object or a list is that. Any other is text, even "42"."""
    if not (isinstance(value, str) and value.lstrip().startswith(("{", "["))):
        return value
    try:
        # Not strict, because models put real line breaks into its strings.
        return json.loads(mended(value), strict=False, parse_constant=_not_json)
    except ValueError, RecursionError:
        return value


def _whole(text: str) -> str:
    if "\ufffd" in text:
        raise ValueError("is cut in the middle of a character")
    return text


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number of seconds")
    return value


def _trimmed(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Content = Annotated[Json, BeforeValidator(_unpacked)]
Name = Annotated[Identifier, AfterValidator(_whole)]
Seconds = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_no_boolean)]
Trimmed = BeforeValidator(_trimmed)


def _likeness(given: str, real: str) -> float:
    ours, theirs = real.split("_"), [word.lower() for word in _WORD.findall(given)]
    # `expires_at` and `context_text` are near misses, but a client's own `task_progress` is not.
    same_stem = theirs[:1] == ours[:1] and len(ours[0]) > 4
    return max(SequenceMatcher(None, "".join(theirs), "".join(ours)).ratio(), _NEAR * same_stem)


class Arguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    # Other names for what a model may mean, and what to tell it.
    mistaken: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, sent: dict[str, Any]) -> dict[str, Any]:
        """Clients add arguments of their own. But to ignore a misspelt one would do another thing."""
        given = {name: value for name, value in sent.items() if not _is_empty(value)}
        hints = {name: f"did you mean {name}?" for name in cls.model_fields} | cls.mistaken
        for name in sorted(given.keys() - cls.model_fields.keys()):
            likeness, nearest = max((_likeness(name, known), known) for known in hints)
            if likeness >= _NEAR:
                raise ValueError(f"{name}: is not an argument; {hints[nearest]}")
        return given

    @classmethod
    def plain_schema(cls, without: frozenset[str]) -> dict[str, Any]:
        """Only what every provider takes: no union, reference, format, bound or `additionalProperties`."""
        full, properties = cls.model_json_schema(), {}
        for name, field in full["properties"].items():
            # An object with no listed properties is refused by Gemini, and by OpenAI's strict mode.
            kind = {"type": "string"} | field.get("anyOf", [field])[0] | {"description": field["description"]}
            properties[name] = {key: kind[key] for key in ("type", "enum", "description") if key in kind}
        shown = {name: field for name, field in properties.items() if name not in without}
        return {"type": "object", "properties": shown, "required": full.get("required", [])}


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


class OfferArguments(Arguments):
    """Offer your finished work to another agent. The answer says whether that agent is now active, or what
    the offer waits for. Repeating the same offer makes no second one; other work replaces the pending one."""

    mistaken: ClassVar[dict[str, str]] = {
        "from_agent": "you always offer as yourself.",
        "completes": "did you mean done?",
        **dict.fromkeys(("ctx", "note", "output"), "put it into context."),
    }

    to_agent: Annotated[AgentId, AfterValidator(_whole)] = Field(
        description="The id of the agent that should take over."
    )
    artifact_id: Name | None = Field(None, description="The id of the work that you hand over.")
    context: Content = Field(
        None, description="What that agent needs to know when it starts: a JSON object, or plain text."
    )
    expires_in_seconds: Annotated[Seconds, Field(gt=0, le=MAX_WAIT_SECONDS)] | None = Field(
        None, description="How long the offer may wait for a person."
    )
    task: Name | None = Field(
        None, description="A short name for this piece of work, to tell it from others for the same agent."
    )
    done: Annotated[bool, Trimmed] = Field(
        False, description="True if your own work ends with this offer, so that it can come back to you."
    )


class StatusArguments(Arguments):
    """Say where a handoff of this session stands now. A rejection comes with the person's note, and an agent
    that has completed with its output."""

    # A UUID, so that nothing a model writes can change a request's path.
    handoff_id: Annotated[UUID, Trimmed] = Field(description="The handoff_id that offer_handoff gave.")


class WaitArguments(StatusArguments):
    """Wait until the agent of a handoff has completed, and get its output. It also answers when the handoff
    ends in another way, or when the time is up: then call it again."""

    mistaken: ClassVar[dict[str, str]] = {
        "until": "did you mean wait_for?",
        "timeout": "did you mean wait_seconds?",
    }

    wait_for: Annotated[Literal["completed", "decided"], Trimmed] = Field(
        "completed", description="completed, the default; or decided, to wait only until it is accepted."
    )
    wait_seconds: Annotated[
        Seconds, Field(ge=0), AfterValidator(lambda asked: min(asked, _MOST_WAIT_SECONDS))
    ] = Field(25, description="How long to wait at most; 25 by default.")


class WithdrawArguments(StatusArguments):
    """Take back an offer that you made and that still waits for a person."""

    note: Note | None = Field(None, description="Why you take it back.")


class FinishArguments(Arguments):
    """End your work without handing it to another agent. Call it once, last."""

    mistaken: ClassVar[dict[str, str]] = dict.fromkeys(("result", "answer"), "did you mean output?")

    output: Content = Field(None, description="The result of your work: a JSON object, or plain text.")

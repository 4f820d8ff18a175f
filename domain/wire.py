"""The base of everything that crosses a boundary, and the limits on what may come in."""

import json
import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
)
from pydantic.alias_generators import to_camel

MAX_REQUEST_BYTES = 2 * 1024 * 1024
MAX_OBJECT_BYTES = 1024 * 1024
MAX_DEPTH = 64
MAX_ID_LENGTH = 255
MAX_TITLE_LENGTH = 1000
MAX_NOTE_LENGTH = 4000
MAX_ERROR_LENGTH = 16_000
MAX_BIGINT = 2**63 - 1
MAX_WAIT_SECONDS = 10 * 365 * 24 * 3600

_NESTING = (dict, list)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Wire(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, frozen=True
    )


def whole_characters(text: Any) -> Any:
    """Half a surrogate pair, as a program's `slice` leaves it, becomes U+FFFD."""
    return (
        text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if isinstance(text, str) else text
    )


def _storable(text: str) -> str:
    if "\x00" in text:
        raise ValueError("must not contain the NUL character")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _one_line(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("must not contain control characters")
    return text


def bounded_json(value: Any) -> Any:
    level: list[Any] = [value if isinstance(value, _NESTING) else []]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, _NESTING)
        ]
        if not level:
            break
    else:
        raise ValueError(f"must not be nested more than {MAX_DEPTH} levels deep")
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        size = len(text.encode())
    except UnicodeEncodeError:
        return bounded_json(json.loads(whole_characters(text)))
    except ValueError:
        raise ValueError("must hold only finite numbers") from None
    if size > MAX_OBJECT_BYTES:
        raise ValueError(f"must not be larger than 1 MiB as JSON, and is {size} bytes")
    return value


def canonical_json(value: Any) -> str:
    """Equal for equal JSON. Python's own `==` takes `true` for `1`."""
    return json.dumps(value, sort_keys=True)


Identifier = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_ID_LENGTH),
    AfterValidator(_not_blank),
    AfterValidator(_one_line),
]
AgentId = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100),
    AfterValidator(_one_line),
]
Title = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_TITLE_LENGTH),
    AfterValidator(_not_blank),
    AfterValidator(_storable),
    BeforeValidator(whole_characters),
]
Note = Annotated[
    str,
    StringConstraints(max_length=MAX_NOTE_LENGTH),
    AfterValidator(_storable),
    BeforeValidator(whole_characters),
]
JsonObject = Annotated[dict[str, Any], AfterValidator(bounded_json)]
Json = Annotated[Any, AfterValidator(bounded_json)]
ErrorText = Annotated[
    str,
    StringConstraints(max_length=MAX_ERROR_LENGTH),
    AfterValidator(_not_blank),
    AfterValidator(_storable),
    BeforeValidator(whole_characters),
]
Seconds = Annotated[float, Field(gt=0, le=MAX_WAIT_SECONDS, strict=True)]

USER_ID: TypeAdapter[str] = TypeAdapter(Identifier)


class Page[Item](Wire):
    items: list[Item]
    next_cursor: str | None

"""Arguments that several commands take."""

from typing import Any

from pydantic import Json, TypeAdapter

from domain import wire
from service.settings import checked


def context_of(typed: str | None) -> Any:
    return None if typed is None else checked("--context", TypeAdapter(Json[wire.Json]), typed)

"""Arguments that several commands take."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from service.failure import Failure

_UNITS = {
    "seconds": "s|secs?|seconds?",
    # Not a capital M, which may mean months.
    "minutes": "(?-i:m)|mins?|minutes?",
    "hours": "h|hrs?|hours?",
    "days": "d|days?",
    "weeks": "w|weeks?",
}


def context_of(typed: str | None) -> Any:
    if typed is None:
        return None
    from pydantic import Json, TypeAdapter

    from domain import wire
    from service.settings import checked

    return checked("--context", TypeAdapter(Json[wire.Json]), typed)


def moment_of(option: str, typed: str | None) -> str | None:
    """As the API takes it. With no offset, a time is UTC, as it is there."""
    if typed is None:
        return None
    try:
        return _moment(typed.strip(), datetime.now(UTC)).astimezone(UTC).isoformat()
    except ValueError, OverflowError:
        raise Failure(
            f"{option}: {typed!r} is not a time. Write an age such as 30min, 12h, 2d or 1w, "
            "or a date such as 2026-03-31 or 2026-03-31T14:00+02:00."
        ) from None


def _moment(typed: str, now: datetime) -> datetime:
    for unit, spellings in _UNITS.items():
        if age := re.fullmatch(rf"(\d+(?:\.\d+)?)\s*(?:{spellings})(?:\s+ago)?", typed, re.IGNORECASE):
            return now - timedelta(**{unit: float(age[1])})
    if (days := {"today": 0, "yesterday": 1}.get(typed.lower())) is not None:
        return now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days)
    moment = datetime.fromisoformat(typed.upper().removesuffix("UTC").strip())
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

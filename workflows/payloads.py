"""Decodes leniently, so that a bad argument is refused out loud and neither dropped nor retried for ever."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json, to_json
from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.contrib.pydantic import PydanticJSONPlainPayloadConverter
from temporalio.converter import BinaryNullPayloadConverter, CompositePayloadConverter, DataConverter

from domain.wire import bounded_json

UNDECODABLE = "(not JSON)"

# The SDK makes a converter for each workflow. Sharing this part keeps its cache of validators warm.
_JSON = PydanticJSONPlainPayloadConverter()


class LenientConverter(CompositePayloadConverter):
    def __init__(self) -> None:
        super().__init__(BinaryNullPayloadConverter(), _JSON)

    def from_payloads(self, payloads: Sequence[Payload], type_hints: list[type] | None = None) -> list[Any]:
        # What outsiders send has no type hint. Our own steps' payloads have, and fail as usual.
        if type_hints and any(hint is not Any for hint in type_hints):
            return super().from_payloads(payloads, type_hints)
        return [self._whatever_it_is(payload) for payload in payloads]

    def _whatever_it_is(self, payload: Payload) -> Any:
        try:
            return super().from_payloads([payload])[0]
        except KeyError, RuntimeError, ValueError:
            return _with_whole_characters(payload)


def _with_whole_characters(payload: Payload) -> Any:
    """Pydantic's parser takes no half of a surrogate pair, which free text may have."""
    try:
        sent = json.loads(payload.data)
        mended = sent | {
            name: bounded_json(sent[name]) for name in ("context", "output", "note") if name in sent
        }
        return from_json(to_json(mended))
    except ValueError, TypeError, RecursionError:
        return UNDECODABLE


def callers_traceparent() -> Any:
    """From the header that the OpenTelemetry interceptors of Temporal's SDKs write."""
    header = workflow.info().headers.get("_tracer-data")
    carrier = header and workflow.payload_converter().from_payloads([header])[0]
    return carrier.get("traceparent") if isinstance(carrier, dict) else None


data_converter = DataConverter(payload_converter_class=LenientConverter)

"""The offer requests and the signals that have been taken, so that a rerun finds its first outcome."""

from hashlib import sha256
from uuid import UUID

from sqlalchemy import bindparam, select
from sqlalchemy.dialects.postgresql import insert

from domain.offers import OfferRequest
from store.schema import offer_requests, taken_signals
from store.transaction import Tx, as_columns, upsert

_GET = select(offer_requests).where(offer_requests.c.id == bindparam("request"))
_PUT = upsert(offer_requests, ["verdict"])
_NOTE_SIGNAL = insert(taken_signals).on_conflict_do_nothing().returning(taken_signals.c.key)


def find(tx: Tx, request_id: UUID) -> OfferRequest | None:
    row = tx.first(_GET, request=request_id)
    return OfferRequest(**row._asdict()) if row else None


def get(tx: Tx, request_id: UUID) -> OfferRequest:
    return OfferRequest(**tx.one(_GET, request=request_id)._asdict())


def put(tx: Tx, request: OfferRequest) -> None:
    tx.execute(_PUT, **as_columns(request, offer_requests.c))


def note_signal(tx: Tx, handoff_id: UUID, key: str) -> bool:
    """Whether this call was the first."""
    return bool(tx.first(_NOTE_SIGNAL, handoff_id=handoff_id, key=sha256(key.encode()).hexdigest()))

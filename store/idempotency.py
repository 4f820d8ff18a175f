"""`Idempotency-Key`: the same key and body gives the first result."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from pydantic import BaseModel
from sqlalchemy import bindparam, insert, select

from domain.errors import Refusal
from domain.wire import canonical_json
from store.schema import idempotency_keys
from store.transaction import Tx

_EARLIER = select(idempotency_keys).where(
    idempotency_keys.c.scope == bindparam("scope"), idempotency_keys.c.key == bindparam("key")
)
_REMEMBER = insert(idempotency_keys)


@dataclass(frozen=True)
class Keyed:
    """A request that carries a key. `scope` is its caller and route, within which the key is unique."""

    scope: str
    key: str
    body: Any
    session_id: UUID | None


def once[M: BaseModel](tx: Tx, request: Keyed | None, result_type: type[M], work: Callable[[Tx], M]) -> M:
    if request is None:
        return work(tx)
    tx.lock_request(uuid5(NAMESPACE_URL, f"{request.scope} {request.key}"))
    fingerprint = sha256(canonical_json(request.body).encode()).hexdigest()
    if earlier := tx.first(_EARLIER, scope=request.scope, key=request.key):
        if earlier.fingerprint != fingerprint:
            raise Refusal(422, "idempotency_key_reused", "This Idempotency-Key was used with another body.")
        return result_type.model_validate(earlier.result)
    result = work(tx)
    stored = result.model_dump(mode="json")
    about = request.session_id or vars(result).get("id")
    tx.execute(
        _REMEMBER, scope=request.scope, key=request.key, fingerprint=fingerprint, result=stored, about=about
    )
    return result

"""Who a signal is taken to be from."""

from datetime import timedelta

import pytest

from domain import proofs
from domain.handoffs import OPERATOR
from domain.roles import Role
from domain.signals import Signal
from tests.unit.records import ANN, NOW, refusal

SECRET = "s" * 32


def signed(secret=SECRET, workflow="w", signal="accept", at=NOW, **more):
    return {"proof": proofs.sign(secret, workflow, signal, "ann", at, **more)}


def received(name, *arguments, position="1"):
    signal = Signal.received(position, None, name, arguments)
    return signal, proofs.read(SECRET, "w", signal.argument.proof or "")


def sender(name, argument, role=Role.DEVELOPER):
    return proofs.sender(*received(name, argument), role, NOW)


def test_a_proof_says_who_why_and_how():
    assert sender("accept", signed(note="Go") | {"note": "Stop"}) == (ANN, "Go", "signal")
    assert sender("accept", signed(via="operator")) == (ANN, None, "operator")
    assert sender("retry", {"note": "Again"}) == (OPERATOR, "Again", "signal")


@pytest.mark.parametrize(
    ("name", "argument", "reason"),
    [
        (None, None, "unknown_signal"),
        ("accept", None, "malformed_signal"),
        ("withdraw", [1], "malformed_signal"),
        ("accept", signed(secret="x" * 32), "invalid_proof"),
        ("accept", signed(workflow="another"), "invalid_proof"),
        ("accept", signed(signal="reject"), "invalid_proof"),
        ("accept", signed(at=NOW - timedelta(days=1)), "invalid_proof"),
    ],
    ids=range(7),
)
def test_a_signal_is_refused(name, argument, reason):
    assert refusal(sender, name, argument) == reason


@pytest.mark.parametrize("role", [None, Role.VIEWER])
def test_deciding_needs_a_developer(role):
    assert refusal(sender, "accept", signed(), role) == "insufficient_role"


def test_a_proof_is_known_again_wherever_it_comes_and_another_signal_by_its_place():
    proof = signed()
    assert proofs.keys_of(*received("accept", proof)) == proofs.keys_of(
        *received("reject", proof, position="2")
    )
    assert proofs.keys_of(*received("retry")) != proofs.keys_of(*received("retry", position="2"))

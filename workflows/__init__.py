"""Deterministic orchestration. A workflow acts on what its steps return, never on what a signal claims."""

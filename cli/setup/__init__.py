"""`handoff init`."""

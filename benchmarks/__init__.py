"""Handoff against its peers, under load, over time, at start-up, and on every route."""

"""A PostgreSQL and a Temporal that `handoff up` fetches, starts, watches and stops."""

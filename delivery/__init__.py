"""Carries what Postgres has committed to those who must hear of it: workflows and webhooks."""

"""All that may read differently after the upgrade. Each is also required by a test of its own."""


def is_a_break(scene, record, field, now):
    """`record` is an old answer or row, or a part of one, whose `field` is `now`."""
    if field in ("defaultBranch", "default_branch"):  # A hosted repository's was a guess.
        return record["provider"] != "local" and now is None
    if field == "stage":  # Closing a session stops its agents.
        session = record.get("sessionId") or str(record["session_id"])
        return session == scene.closed["id"] and (record["stage"], now) == ("active", "stopped")
    return False

"""Effects: recording in Postgres, git and the engine. Each is safe to run again."""

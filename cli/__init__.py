"""Commands, settings and wiring. Each command imports what it needs when it runs, so `--help` is quick."""

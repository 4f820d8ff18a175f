"""The one reader of `HANDOFF_*`. Terminal commands use it without the settings, which are slow to import."""

import os


def given() -> dict[str, str]:
    """By the setting's name. One that is blank counts as unset."""
    return {
        name.lower().removeprefix("handoff_"): value.strip()
        for name, value in os.environ.items()
        if value.strip() and name.lower().startswith("handoff_")
    }

"""Some libraries load whatever optional dependency they find, which costs time and memory."""

import sys
from importlib import import_module


def import_without(library: str, unused: str) -> None:
    """As if `unused` were not installed. Others may still import it."""
    if unused not in sys.modules:
        sys.modules[unused] = None  # type: ignore[assignment]
        try:
            import_module(library)
        finally:
            del sys.modules[unused]

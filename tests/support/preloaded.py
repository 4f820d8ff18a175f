"""What the commands import as they run, loaded once for all forks."""

import gc
from importlib import import_module

from cli.main import main

__all__ = ["main"]

for name in ("cli.up", "service.api", "service.worker", "operations.doctor", "operations.restore", "uvicorn"):
    import_module(name)
gc.freeze()

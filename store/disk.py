"""Making files and their names outlast a loss of power."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path


def sync(*paths: Path) -> None:
    with ExitStack() as opened:
        descriptors = []
        for path in paths:
            descriptors.append(descriptor := os.open(path, os.O_RDONLY))
            opened.callback(os.close, descriptor)
            if sys.platform == "linux":
                # Starts the write now, so that the disk takes them together and not one for each fsync.
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        for descriptor in descriptors:
            os.fsync(descriptor)

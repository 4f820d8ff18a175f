import time


def eventually(check, seconds=60):
    """The first truthy result of `check`."""
    began = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - began
        assert waited < seconds, f"still {result!r} after {seconds} s"
        # Ever less often, so that a long wait leaves the cores to other tests.
        time.sleep(min(0.02 + waited / 10, 0.25))
    return result

import time

# Only against hangs. Beside other tests on a slow machine, what takes 5 s alone has taken over 30.
PATIENCE_SECONDS = 180


def eventually(check, seconds=PATIENCE_SECONDS):
    """The first truthy result of `check`."""
    began = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - began
        assert waited < seconds, f"still {result!r} after {seconds} s"
        # Ever less often, so that a long wait leaves the cores to other tests.
        time.sleep(min(0.02 + waited / 10, 0.25))
    return result

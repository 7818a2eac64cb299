import time


def wait_for(condition):
    """Its first true result. The deadline is only there to end a test that has failed."""
    deadline_s = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.01)
    return found

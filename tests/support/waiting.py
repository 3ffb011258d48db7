import time


def wait_until(condition, what, timeout=30):
    """Returns the condition's first true value. The limit only stops a hang, so it is generous."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.005)
    return value

import pytest

from wholestream._resume import resumer, waits


@pytest.fixture(autouse=True)
def slept(monkeypatch):
    """The waits that were asked for. They take no time."""
    asked = []
    monkeypatch.setattr(resumer, "wait_before", lambda *args: asked.append(waits.wait_before(*args)) or 0)
    return asked

import pytest

from wholestream._client import executor
from wholestream._resume import clock


class Clock:
    """Time passes only in the waits that `resume` asks for, and when a test says so."""

    def __init__(self):
        self.now = 1000.0

    def naps(self, seconds, sender):
        self.now += seconds + 1e-9
        return [0]


@pytest.fixture(autouse=True)
def time(monkeypatch):
    fake = Clock()
    monkeypatch.setattr(clock, "now", lambda: fake.now)
    monkeypatch.setattr(executor, "_naps", fake.naps)
    return fake

import pytest

from wholestream._resume.pace import Pace


@pytest.fixture(autouse=True)
def slept(monkeypatch):
    """The waits that were asked for. They take no time."""
    asked, next_wait = [], Pace.next_wait

    def no_wait(pace):
        if (seconds := next_wait(pace)) is not None:
            asked.append(seconds)

    monkeypatch.setattr(Pace, "next_wait", no_wait)
    return asked

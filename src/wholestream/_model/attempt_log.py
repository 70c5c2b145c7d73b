"""Keep the log of a reply's attempts. A healthy stream has one, whose entry is made only if the report is read."""

from collections.abc import Callable, Mapping
from time import monotonic

import msgspec

from wholestream._model.deltas import Usage
from wholestream._model.reply import StreamError
from wholestream._model.report import AttemptReport

_REQUEST_IDS = ("x-request-id", "request-id", "apim-request-id", "x-amzn-requestid", "x-generation-id", "cf-ray")

UsageReader = Callable[[], Usage | None]


class OpenAttempt(msgspec.Struct):
    """What is known so far of the latest request."""

    started: float  # by the monotonic clock
    status: int | None = None
    headers: Mapping[str, str] = {}
    read_usage: UsageReader | None = None
    error: StreamError | None = None
    seconds: float | None = None

    def end(self, error: StreamError | None) -> None:
        """Only the first call counts."""
        if self.seconds is None:
            self.seconds = monotonic() - self.started
            self.error = error

    def write_to(self, entry: AttemptReport) -> None:
        entry.status = self.status
        entry.request_id = next(filter(None, map(self.headers.get, _REQUEST_IDS)), None)
        entry.error = self.error
        entry.seconds = self.seconds
        if self.seconds is not None and self.read_usage:
            entry.usage = self.read_usage()
            self.read_usage = None

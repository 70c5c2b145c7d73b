"""The body that botocore reads in place of urllib3's, and the way back to it from what boto3 returns."""

from collections.abc import Iterator
from typing import Any

from wholestream._client.pump import Pump

_STREAMS_HOME = "botocore.eventstream"


class BotoBody:
    """Stands in for urllib3's response, of which botocore's `EventStream` uses only `stream` and `close`."""

    def __init__(self, pump: Pump, first: Any) -> None:
        """`first` is urllib3's response."""
        self.pump = pump
        self._first = first

    def stream(self, *args: object, **named: object) -> Iterator[bytes]:
        return iter(self.pump)

    def close(self) -> None:
        self.pump.close()

    def __getattr__(self, name: str) -> Any:
        """pydantic-ai cancels a read by shutting down `connection.sock`, and then closes the stream."""
        if name.startswith("__") or "_first" not in vars(self):
            raise AttributeError(name)
        schedule = self.pump.protection.schedule
        if schedule and name == "connection":
            schedule.request.may_be_abandoned = True
        source = self.pump.executor.source
        return getattr(source.owner if source else self._first, name)


def raw_body_of(source: object) -> Any:
    """What is under an `EventStream`, or under the one in a response's dict. It is `None` for anything else."""
    source = stream_in(source)
    return getattr(source, "_raw_stream", None) if source.__class__.__module__ == _STREAMS_HOME else None


def is_traced(source: object) -> bool:
    """Whether a tracer has put a proxy around the `EventStream`. Its span ends only if that proxy is read."""
    return type(stream_in(source)).__module__ != _STREAMS_HOME


def stream_in(source: Any) -> Any:
    """The `EventStream` in a response's dict. Anything else is returned as it is."""
    if type(source) is dict:
        return source.get("stream") or source.get("body")
    return source

"""What has happened to a response."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from wholestream._model.errors import StreamError

KEPT_REPAIRS = 100
LOSSES = frozenset({"invalid_bytes", "lone_surrogate", "server_replacement"})  # of a character, which `strict` refuses
UNUSABLE_CALLS = frozenset({"broken_call", "leaked_call"})  # these can only be reported

Fault = tuple[str, str | None]  # a `Repair.kind`, and the channel if there is one
Outcome = Literal["whole", "cut", "dropped", "timed_out", "failed", "abandoned"]


@dataclass(frozen=True, slots=True)
class Repair:
    """One kind of fault, in one channel of one event.

    Attributes:
        kind: The name of the repair, such as `split_character`.
        event: The event's number, from 1. Every event that has data counts.
        channel: Such as `choices[0].content`, or `None` for a fault outside the text.
        lost: Whether text was lost.
    """

    kind: str
    event: int
    channel: str | None
    lost: bool


def repair_of(fault: Fault, event: int) -> Repair:
    kind, channel = fault
    return Repair(kind, max(event, 1), channel, lost=kind in LOSSES or kind == "text_mismatch")


@dataclass
class Report:
    """What has happened to one response so far.

    Attributes:
        repairs: The first 100 repairs.
        counts: The number of repairs of each kind.
        error: Why the stream failed, if it did.
        url: Where the request went, without its query or credentials. It is `None` for a stream of bare bytes.
        model: The model that the request asked for, or `None`.
        request_id: The server's id for the request, from the response's headers, or `None`.
        attempts: How many requests were sent for the reply. It is more than 1 only with `resume`.
        outcome: `whole`, `cut`, `dropped`, `timed_out`, `failed` or `abandoned`. It is `None` until the end.
        observed: Whether wholestream only observed, so that the app got neither the repairs nor the error.
        seconds: From the request to the end, or `None` until then.
        seconds_to_output: From the request to the server's first text, reasoning or call, or `None` if none has come.
    """

    repairs: list[Repair] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    error: StreamError | None = None
    url: str | None = field(default=None, compare=False)
    model: str | None = field(default=None, compare=False)
    request_id: str | None = field(default=None, compare=False)
    attempts: int = field(default=1, compare=False)
    outcome: Outcome | None = field(default=None, compare=False)
    observed: bool = field(default=False, compare=False)
    seconds: float | None = field(default=None, compare=False)
    seconds_to_output: float | None = field(default=None, compare=False)

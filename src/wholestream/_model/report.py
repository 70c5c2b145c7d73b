"""What has happened to a response."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from wholestream._model.repairs import Repair
from wholestream._model.reply import StreamError

KEPT_REPAIRS = 100

Outcome = Literal["whole", "cut", "dropped", "timed_out", "failed", "abandoned"]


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

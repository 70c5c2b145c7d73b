"""What has happened to a response."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote, urlsplit

from wholestream._model.deltas import Usage
from wholestream._model.repairs import Repair
from wholestream._model.reply import StreamError

KEPT_REPAIRS = 100

Outcome = Literal["whole", "cut", "dropped", "timed_out", "failed", "abandoned"]


@dataclass
class AttemptReport:
    """One request for the reply.

    Attributes:
        step: `first`, or what `resume` did: `retry`, `rejoin`, `prefill`, `replay` or `restart`.
        url: Where it went, without its query or credentials.
        model: The model that it asked for, or `None`.
        request_id: The server's id for it, or `None`.
        status: The status of its response, or `None` if none came.
        error: Why it failed, if it did.
        seconds: From the request to its end, or `None` until then.
        usage: The tokens that the server counted for it, if its stream has said.
    """

    step: str
    url: str | None = None
    model: str | None = None
    request_id: str | None = None
    status: int | None = None
    error: StreamError | None = None
    seconds: float | None = None
    usage: Usage | None = None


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
        attempt_log: Each of those requests. `url`, `model` and `request_id` are those of the one that the app got.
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
    attempt_log: list[AttemptReport] = field(default_factory=list, compare=False, repr=False)


def without_secrets(url: str) -> str:
    """A URL as a report may show it. Its query and its credentials may hold a key."""
    place = urlsplit(url)
    return f"{place.scheme}://{host_of(url)}{unquote(place.path) or '/'}"


def host_of(url: str) -> str:
    """A URL's host and port, without its credentials."""
    return urlsplit(url).netloc.rpartition("@")[2]

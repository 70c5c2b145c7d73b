"""The ways in which a stream can fail, as exceptions and as events."""

from typing import Any

from wholestream._model.reply import StreamError

_EVENT_TYPE = "wholestream_error"


class TruncatedError(StreamError):
    """The stream stopped before the reply had ended."""

    retryable = True


class ServerError(StreamError):
    """The server reported a failure."""


class MalformedError(StreamError):
    """An event could not be read, the stream proved itself damaged, or `strict` refused a lost character."""


class StalledError(StreamError):
    """The server sent nothing but heartbeats for `stall_timeout` seconds."""

    retryable = True


class EventTooLargeError(StreamError):
    """An event passed `max_event_bytes`."""


class RejectedError(StreamError):
    """The reply is of a kind that the option `reject` names."""

    retryable = True

    @property
    def kind(self) -> str:
        """What was rejected: `empty_reply`, `broken_call`, `leaked_call` or `loop`."""
        return str(self).partition("(")[2].partition(")")[0]  # from the message, which is all that a relay passes on


for _error in StreamError.__subclasses__():
    _error.__module__ = "wholestream"  # as tracebacks show it

_CODES: dict[type[StreamError], str] = {
    TruncatedError: "truncated",
    MalformedError: "malformed",
    StalledError: "stalled",
    EventTooLargeError: "event_too_large",
    ServerError: "server_error",
    RejectedError: "rejected",
}


def code_of(error: StreamError) -> str:
    return _CODES.get(type(error), "malformed")


def as_event(error: StreamError) -> dict[str, Any]:
    fields: dict[str, Any] = {"type": _EVENT_TYPE, "code": code_of(error), "message": str(error)}
    if type(error).retryable and not error.retryable:
        fields["retryable"] = False
    return {"type": "error", "error": fields}


def class_of(error: Any) -> type[StreamError] | None:
    """The class that an `error` field names, if a relay that uses wholestream wrote it."""
    if isinstance(error, dict) and error.get("type") == _EVENT_TYPE:
        return next((kind for kind, code in _CODES.items() if code in (error.get("code"), error.get("reason"))), None)
    return None

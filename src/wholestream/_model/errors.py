"""The ways in which a stream can fail, as exceptions and as events."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wholestream._model.reply import Reply

_EVENT_TYPE = "wholestream_error"


class StreamError(Exception):
    """A stream failed.

    Attributes:
        reply: What the delta iterator had delivered for choice 0.
        body: The server's error object, or `None` if it sent none.
        retryable: Whether asking again may help: true for a cut, a stall, an overload, a rate limit or a 5xx.
            It is false for a call that a token limit or a filter has cut.
    """

    body: dict[str, Any] | None = None
    retryable: bool = False

    def __init__(self, message: str) -> None:
        from wholestream._model import reply  # not above, since a reply raises these errors

        super().__init__(message)
        self.reply: Reply = reply.Reply()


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


class BrokenCallError(StreamError, ValueError):
    """A tool call cannot be run or sent back: it is not complete, or its arguments are not JSON."""

    retryable = True


for _error in (StreamError, *StreamError.__subclasses__()):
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

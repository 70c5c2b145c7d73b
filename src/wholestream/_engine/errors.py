"""The errors with which the engine ends a stream."""

from typing import Any

from wholestream._apis import APIS
from wholestream._apis.calls import HalfCall
from wholestream._apis.failures import is_passing_status
from wholestream._model import finish_reasons
from wholestream._model.errors import (
    EventTooLargeError,
    MalformedError,
    RejectedError,
    ServerError,
    StalledError,
    TruncatedError,
)
from wholestream._model.json import write
from wholestream._model.repairs import Repair
from wholestream._model.reply import StreamError
from wholestream._text.printable import quote

_REJECTED = {
    "empty_reply": "the model stopped without an answer",
    "broken_call": "it has a tool call that cannot be run",
    "leaked_call": "the model has written a tool call as text",
    "loop": "the model is repeating itself",
}


def cut_off(ending: str, events: int, last_text: bytes) -> TruncatedError:
    return TruncatedError(
        f"the stream was cut off: it stopped without {ending}, after {events} events"
        + (f" and this text: {quote(last_text)}" if last_text else "")
    )


def early_done(lack: str) -> TruncatedError:
    return TruncatedError(f"the stream was cut off: [DONE] came {lack}")


def half_call(call: HalfCall) -> TruncatedError:
    message = f"the reply was cut off inside the arguments of the tool call '{quote(call.name)}'"
    if call.reason:
        message += f", with the finish reason '{quote(call.reason)}'"
    if finish_reasons.in_common_words(call.reason) == "length":
        message += "; raise the token limit, such as max_tokens"
    error = TruncatedError(message)
    error.retryable = not finish_reasons.is_limit_or_filter(call.reason)
    return error


def cut_inside(event: int, value: Any) -> TruncatedError:
    return TruncatedError(f"the stream was cut off inside event {event}: {_quoted(value)}")


def cut_inside_frame(event: int) -> TruncatedError:
    return TruncatedError(f"the stream was cut off inside event {event}")


def connection_lost(cause: BaseException) -> TruncatedError:
    error = TruncatedError(f"the connection was lost in mid-reply: {quote(repr(cause))}")
    error.__cause__ = cause
    return error


def no_response(cause: BaseException) -> TruncatedError:
    error = TruncatedError(f"the request got no response: {type(cause).__name__}")
    error.__cause__ = cause
    return error


def refused(status: int) -> ServerError:
    """It leaves the server's words out, since those of a 401 may quote the key."""
    error = ServerError(f"the server answered with status {status}")
    error.retryable = is_passing_status(status)
    return error


def silence(seconds: float) -> StalledError:
    return StalledError(f"the server sent nothing of the reply for {seconds:g} s (resume_after)")


def not_repeated() -> MalformedError:
    return MalformedError("the attempt did not repeat what had been delivered")


def with_expired_key(first: StreamError) -> StreamError:
    error = type(first)(f"{first}; a later attempt was refused with status 401, so its key or token may have expired")
    error.retryable = first.retryable
    error.body = first.body
    error.__cause__ = first.__cause__
    return error


def closed_early() -> TruncatedError:
    return TruncatedError("the stream was closed before its reply had ended")


def interrupted() -> TruncatedError:
    return TruncatedError("the stream cannot go on: an earlier read was cancelled or raised, which closed the source")


def unreadable(event: int, value: Any) -> MalformedError:
    return MalformedError(f"event {event} cannot be read: {_quoted(value)}")


def nested_too_deeply(event: int) -> MalformedError:
    return MalformedError(f"event {event} cannot be read: it is nested too deeply")


def unknown_api(last_event: bytes | None) -> MalformedError:
    return MalformedError(
        f"the events are not from any API that wholestream reads ({', '.join(APIS)}; "
        f"if the stream is, name it with the option api): {quote(last_event)}"
    )


def damaged(event: int, why: str) -> MalformedError:
    return MalformedError(f"event {event} cannot be read: {why}")


def binary(start: bytes) -> MalformedError:
    return MalformedError(f"the body is binary, and holds no events that wholestream can read: {quote(start)}")


def json_array() -> MalformedError:
    return MalformedError(
        "the body is one JSON array, as Gemini's stream is without alt=sse; wholestream reads it only with that"
    )


def character_lost(loss: Repair) -> MalformedError:
    return MalformedError(
        f"a character was lost in event {loss.event} ({loss.kind}); without strict=True it becomes U+FFFD"
    )


def rejected(kind: str) -> RejectedError:
    return RejectedError(f"the reply was rejected ({kind}): {_REJECTED[kind]}")


def too_large(event: int, limit: int) -> EventTooLargeError:
    return EventTooLargeError(
        f"event {event} is larger than max_event_bytes ({limit}); raise that option if such events are expected"
    )


def _quoted(value: Any) -> str:
    return quote(value if isinstance(value, str) else write(value))

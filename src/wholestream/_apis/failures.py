"""Recognise an error inside a 200, in any of its spellings."""

import json
import re
from typing import Any

from wholestream._model.errors import ServerError, class_of
from wholestream._model.json import Json, obj, string, write
from wholestream._model.reply import StreamError
from wholestream._text.carry import well_formed
from wholestream._text.printable import quote

EMPTY = "before any reply, so the reply was empty"  # how a message says when an ending came

_STATUS_KEYS = ("code", "status", "status_code", "statusCode")
_STATUS = re.compile(r"[45][0-9][0-9]")
_LASTING = re.compile(
    r"quota|billing|invalid|validation|authentication|permission|not_found|context|policy|filter", re.IGNORECASE
)
_PASSING = re.compile(
    r"overload|rate.?limit|too many requests|server.?error|api_error|internal|unavailable|timeout|timed out|capacity"
    r"|resource.?exhausted|slow_down|try again|throttl|modelStreamError|unexpected EOF",
    re.IGNORECASE,
)
FULL_CONTEXT = re.compile(  # llama.cpp and some gateways send it as a 500
    r"context.?(?:length|window|size|limit)|context (?:is full|overflow)|exceeds? (?:the )?(?:\w+ )?context"
    r"|(?:prompt|input) (?:is )?too long|maximum (?:number of )?(?:input |prompt )?tokens allowed",
    re.IGNORECASE,
)
_ERROR_WORDS = ("error", "exception")
_OF_THE_REPLY = re.compile(
    r"stream|response|request|provider|gateway|proxy|model|connection|generation|completion|chat"
)
_MESSAGE_KEYS = ("error", "message", "msg", "detail", "errors", "error_message")


def is_failure(value: Any, name: bytes) -> bool:
    """Whether a value that is no event of the API says that the server has failed."""
    event = obj(value[0] if isinstance(value, list) and value else value)
    status = next((event[key] for key in _STATUS_KEYS if key in event), None)
    return (
        name == b"error"
        or bool(event.get("error"))
        or any(string(event.get(key)).lower().endswith("error") for key in ("type", "object", "status"))
        or bool(event.get("errors") or event.get("error_message"))
        or event.get("success") is False
        or (event.keys() == {"detail"} and bool(event["detail"]))
        or (type(status) is int and status >= 400 and any(event.get(key) for key in _MESSAGE_KEYS))
    )


def has_other_purpose(event: Json, name: bytes) -> bool:
    """Whether an event calls itself something else than the reply's failure, such as `mcp_tool_error`.

    Its `status` or `code` is then about that.
    """
    titles = _titles_of(event, name)
    return bool(titles) and not any(map(_names_failure, titles))


def calls_itself_error(event: Json, name: bytes) -> bool:
    return any(title.endswith(_ERROR_WORDS) for title in _titles_of(event, name))


def _titles_of(event: Json, name: bytes) -> list[str]:
    titles = [string(event.get("type")), string(event.get("object")), name.decode("latin-1")]
    return [title[-100:].lower() for title in titles if title not in ("", "message", "data")]


def _names_failure(title: str) -> bool:
    if not title.endswith(_ERROR_WORDS):
        return False
    return title in _ERROR_WORDS or any(words.search(title) for words in (_OF_THE_REPLY, _PASSING, _LASTING))


def message_of(cause: Any) -> str:
    while isinstance(cause, dict | list):
        if isinstance(cause, list):
            inner = cause[0] if cause else None
        else:
            inner = next((cause[key] for key in _MESSAGE_KEYS if cause.get(key) and cause[key] is not True), None)
        if not inner:
            break
        cause = inner
    return cause if isinstance(cause, str) else write(cause)


def as_error(cause: Any) -> StreamError:
    """`cause` is an error event, the error object in one, or a message."""
    cause = json.loads(well_formed(write(cause)))  # the app gets it as `body`, so its strings must be sound too
    event = obj(cause[0] if isinstance(cause, list) and cause else cause)
    message = message_of(cause)
    # OpenRouter's own message says only that the provider failed. The provider's is beside it.
    if raw := obj((obj(event.get("error")) or event).get("metadata")).get("raw"):
        message += f": {string(raw) or write(raw)}"
    message = quote(message, 2000)
    for fields in (obj(event.get("error")), event):
        if relayed_class := class_of(fields):
            relayed = relayed_class(message)
            if fields.get("retryable") is False:
                relayed.retryable = False
            return relayed
    error = ServerError(f"the server reported an error: {message or 'it gave no message'}")
    error.body = obj(event.get("error")) or event or None
    error.retryable = _is_known_to_pass(event | (error.body or {}), message)
    return error


def gave_up(field: str, reason: str) -> StreamError:
    """The error for a finish reason that means a failure. All but a bare `error` are about the server's own state."""
    error = as_error(f"the {field} is {reason!r}")
    error.retryable = reason != "error"
    return error


def is_passing_status(status: int) -> bool:
    return status in (408, 429) or status >= 500


def labels_of(fields: Json) -> list[Any]:
    """What an error calls itself: each of them may be a name, a status or missing."""
    return [fields.get(key) for key in (*_STATUS_KEYS, "type")]


def status_among(labels: list[Any]) -> int | None:
    for label in labels:
        if type(label) is int and 400 <= label < 600:
            return label
        if _STATUS.fullmatch(string(label)):
            return int(label)
    return None


def _is_known_to_pass(fields: Json, message: str) -> bool:
    """For `StreamError.retryable`. An error's status decides, or else its name, or else its message."""
    labels = labels_of(fields)
    names = " ".join(map(string, labels))[:1000]
    if _LASTING.search(names) or FULL_CONTEXT.search(message):
        return False
    if status := status_among(labels):
        return is_passing_status(status)
    return bool(_PASSING.search(names) or _PASSING.search(message))

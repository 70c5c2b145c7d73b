"""Sort whatever has kept an attempt from giving a whole reply: a status, an exception or an event.

A failure may pass unless it is known to last. Servers keep finding new words for their own troubles, but what they say
of a bad request hardly changes.
"""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum
from typing import NamedTuple

from wholestream._apis.chat.parse_error import PARSE_ERROR
from wholestream._apis.failures import FULL_CONTEXT, is_passing_status, labels_of, message_of, status_among
from wholestream._delivery.commands import Head, Overdue
from wholestream._engine import errors
from wholestream._engine.drops import is_failure_to_connect, outcome_of
from wholestream._model.errors import EventTooLargeError, RejectedError, ServerError, StalledError
from wholestream._model.json import Json, obj, string
from wholestream._model.payload import first_object
from wholestream._model.reply import StreamError


class Prospect(Enum):
    """What may be hoped for from asking again."""

    MAY_PASS = "it may pass"
    SILENT = "the target is silent"
    LASTS_HERE = "it lasts, on this target"
    LASTS = "it lasts"


class Setback(NamedTuple):
    """One failed attempt, as far as the next decision needs it."""

    prospect: Prospect
    why: str  # for the log, so it holds nothing that a server wrote
    is_refusal: bool = False  # no reply began
    was_surely_not_run: bool = False  # the server has said no, or was not reached
    is_the_models: bool = False  # the server has done its part, and the reply is of no use
    is_the_servers_error: bool = False  # it began, and the server then reported a failure
    is_cut_short: bool = False  # a timer of ours has ended it, so it may only have been slow
    asked_wait: float | None = None  # seconds

    @property
    def lasts(self) -> bool:
        return self.prospect in (Prospect.LASTS, Prospect.LASTS_HERE)


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# In an error's `code` or `type`. Groq calls `tool_use_failed` an invalid request, though the model is at fault, and
# OpenAI does that to some rate limits.
_PASSING_LABEL = _words(r"rate.?limit|overload|(?:tool_use|json_validate|output_parse)_failed")
_LABEL_OF_THE_TARGET = _words(r"insufficient|billing|usage_limit|quota.?exceeded|not.?found|too_large")
_LASTING_LABEL = _words(
    r"invalid.?(?:request|argument|api|key|prompt|param|value|image|input)|bad.?request|validation|authentication"
    r"|unauth|permission|forbidden|access.?denied"
)
_LABEL_OF_A_POLICY = _words(r"policy|filter|moderation|safety")
# In its message.
_WORDS_OF_THE_TARGET = _words(
    r"insufficient.(?:quota|balance|credit|funds)|credit balance|no such model|does not support"
    r"|model\b.{0,100}\b(?:not found|does not exist|decommissioned)"
)
# In the message of a bad request. Elsewhere these may pass, as in "rate limit exceeded" or "invalid model output".
_BAD_FOR_THE_TARGET = _words(
    r"\b(?:invalid|not a valid|unknown|unsupported) model\b|\bmodel (?:\S+ )?(?:is invalid|not exist)"
    r"|\b(?:key|usage|spend(?:ing)?|budget|token) limit|\bquota\b|maximum (?:prompt|input) length"
)
_LASTING_WORDS = _words(r"(?:invalid|incorrect) (?:x-)?api.key|content (?:management )?policy|flagged")
# The parsers of Ollama and llama.cpp go on to quote what the model wrote, which may hold any words.
_BEFORE_A_QUOTE = _words(rf"\braw=|{PARSE_ERROR} at pos")
# OpenAI says "try again in 1m2.5s", Google "retry in 30.5s" and Azure "retry after 7 seconds".
_WAIT = _words(r"(?:try again|retry) (?:in|after) (?:about )?((?:[\d.]{1,12} ?[a-z]{1,12} ?){1,3})")
_AMOUNT = _words(r"(\d+(?:\.\d+)?) ?(ms|milli|s|m|h)")
_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}

_OF_THE_TARGET = (402, 404, 405, 413)  # no credit, no such model, no such path, too large a prompt
_PASSING_TOO = (409, 424, 425, 498, 499)  # a lock, a fault of Bedrock's model, too early, Groq's capacity, a proxy


def setback_in_stream(error: StreamError, *, ended_at_limit: bool) -> Setback:
    """`ended_at_limit` says that a token limit or a filter has ended the reply inside a call."""
    why = f"the reply failed with {type(error).__name__}"
    if ended_at_limit or isinstance(error, EventTooLargeError):
        return Setback(Prospect.LASTS, why)
    if isinstance(error, ServerError):
        fields = error.body or {}
        message = _own_words(str(error))
        prospect = _prospect_of(status_among(labels_of(fields)), fields, message)
        return Setback(prospect, why, is_the_servers_error=True, asked_wait=_wait_in_words(message))
    if type(error).retryable and not error.retryable:  # a relay that uses wholestream has said so
        return Setback(Prospect.LASTS, why)
    if outcome_of(error) == "timed_out":
        return Setback(Prospect.SILENT, why, is_cut_short=isinstance(error, StalledError))
    return Setback(Prospect.MAY_PASS, why, is_the_models=isinstance(error, RejectedError))


def setback_of_status(head: Head, body: bytes) -> Setback:
    reply = first_object(body)
    fields = reply | obj(reply.get("error"))
    fields.setdefault("type", head.headers.get("x-amzn-errortype"))  # Bedrock names its errors only there
    message = _own_words(message_of(reply)[:2000] if reply else body[:2000].decode(errors="replace"))
    prospect = _prospect_of(head.status, fields, message)
    advice = head.headers.get("x-should-retry")
    if advice == "true":
        prospect = Prospect.MAY_PASS
    elif advice == "false" and prospect is Prospect.MAY_PASS:
        prospect = Prospect.LASTS_HERE
    wait = _wait_in_headers(head.headers)
    if wait is None or not wait >= 0:
        wait = _wait_in_words(message)
    why = f"the server answered {head.status}"
    # After a 500, or a gateway's 502 or 504, the request may well have run.
    was_turned_away = head.status in (503, 529) or (head.status < 500 and head.status != 408)
    return Setback(prospect, why, is_refusal=True, was_surely_not_run=was_turned_away, asked_wait=wait)


def setback_of_exception(raised: Exception) -> Setback:
    """The HTTP library has raised in place of a response."""
    is_silence = outcome_of(errors.no_response(raised)) == "timed_out" and not is_failure_to_connect(raised)
    prospect = Prospect.SILENT if is_silence else Prospect.MAY_PASS
    if type(raised).__name__ in ("LocalProtocolError", "UnsupportedProtocol"):  # such as a line break in a key
        prospect = Prospect.LASTS
    why = "no response came in time" if is_silence else f"a request failed with {type(raised).__name__}"
    return Setback(
        prospect,
        why,
        is_refusal=True,
        was_surely_not_run=is_failure_to_connect(raised),
        is_cut_short=isinstance(raised, Overdue),
    )


def _prospect_of(status: int | None, fields: Json, message: str) -> Prospect:
    """The one rule for what a server says. A specific label or wording counts for more than a general status."""
    labels = " ".join(map(string, labels_of(fields)))[:1000]
    if status == 401:
        return Prospect.LASTS
    if FULL_CONTEXT.search(f"{labels} {message}") or _LABEL_OF_THE_TARGET.search(labels):
        return Prospect.LASTS_HERE
    if _PASSING_LABEL.search(labels):
        return Prospect.MAY_PASS
    if _WORDS_OF_THE_TARGET.search(message) or status in _OF_THE_TARGET:
        return Prospect.LASTS_HERE
    if _LABEL_OF_A_POLICY.search(labels) or _LASTING_WORDS.search(message):
        return Prospect.LASTS
    has_passing_status = status is None or status < 300 or is_passing_status(status) or status in _PASSING_TOO
    if has_passing_status and not _LASTING_LABEL.search(labels):
        return Prospect.MAY_PASS
    return Prospect.LASTS_HERE if _BAD_FOR_THE_TARGET.search(message) else Prospect.LASTS


def _own_words(message: str) -> str:
    return _BEFORE_A_QUOTE.split(message, maxsplit=1)[0]


def _wait_in_headers(headers: Mapping[str, str]) -> float | None:
    for name in ("retry-after-ms", "x-amz-retry-after"):  # both are in milliseconds
        with suppress(ValueError):
            return float(headers.get(name, "")) / 1000
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return None


def _wait_in_words(message: str) -> float | None:
    found = _WAIT.search(message)
    amounts = _AMOUNT.findall(found[1]) if found else []
    if not amounts:
        return None
    return sum(float(number) * _SECONDS_IN[unit.lower()] for number, unit in amounts)

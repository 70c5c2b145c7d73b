"""Find out whether a server really continues a text that it is given, and build the request that asks it to."""

from collections.abc import Generator
from typing import Any, NamedTuple

from wholestream._apis.api import Api
from wholestream._apis.failures import is_passing_status
from wholestream._apis.resuming import Prefilling
from wholestream._engine.detect import Guess
from wholestream._engine.engine import Engine
from wholestream._engine.translating import Translating
from wholestream._model import payload
from wholestream._model.deltas import TextDelta
from wholestream._model.json import Json, write
from wholestream._model.options import DEFAULTS
from wholestream._model.request import Request
from wholestream._resume.commands import CLOSE, READ, Command, Head, Send

_THINKING = ("thinking", "reasoning", "reasoning_effort", "chat_template_kwargs", "enable_thinking", "think")
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_LARGEST_PROBE_REPLY = 1 << 20  # bytes
_MOST_REMEMBERED = 256


class Support(NamedTuple):
    """How a server continues a text."""

    form: Json  # the extra fields that it needs
    echoes: bool  # its output begins with the text that it was given


class Unavailable(Exception):
    """The server did not answer a probe, so nothing is known yet."""

    def __init__(self, head: Head | None) -> None:
        self.head = head


Probes = dict[str, Support | None]  # what is known of each server; `None` where it does not continue a text


def support_of(
    api: Api, prefilling: Prefilling, url: str, request: Request, known: Probes
) -> Generator[Command, Any, Support | None]:
    """Probe a server, unless that has been done for this URL, model and thinking settings."""
    settings = {key: request[key] for key in ("model", "anthropic_version", *_THINKING) if key in request}
    key = write([url, settings])
    if key in known:
        return known.get(key)
    limit = next((name for name in _TOKEN_LIMITS if name in request), "max_tokens")
    support = yield from _probe(api, prefilling, settings | prefilling.probe() | {limit: 1, "stream": False})
    if len(known) >= _MOST_REMEMBERED:
        known.clear()
    known[key] = support
    return support


def tokens_left(request: Request, used: int) -> Json:
    """The request's limits on tokens, less those that are used."""
    return {
        name: request[name] - used for name in _TOKEN_LIMITS if type(request.get(name)) is int and request[name] > 0
    }


def _probe(api: Api, prefilling: Prefilling, bare: Json) -> Generator[Command, Any, Support | None]:
    """One word of prefill must add exactly one token to the prompt. A server that starts over adds a whole turn."""
    before, _ = prefilling.read_probe(payload.first_object((yield from _ask(bare))))
    if type(before) is not int or not 0 < before <= (prefilling.most_bare_tokens or before):
        return None
    for form in prefilling.forms:
        request = prefilling.continuing(bare, prefilling.probe_word) | form
        after, text = prefilling.read_probe(payload.first_object((yield from _ask(request))))
        if type(after) is not int:
            return None
        if after != before + 1:
            continue
        if text.startswith(prefilling.probe_word):  # llama.cpp echoes in a whole reply, but not in a stream
            text = _streamed_text(api, (yield from _ask(request | {"stream": True}))) or text
        return Support(form, echoes=text.startswith(prefilling.probe_word))
    return None


def _ask(body: Json) -> Generator[Command, Any, bytes]:
    """The body of the reply to a request. It is empty if the request is refused."""
    head = yield Send(body)
    if not isinstance(head, Head):
        raise Unavailable(None)
    data, chunk = bytearray(), b""
    while head.status == 200 and isinstance(chunk, bytes) and len(data) <= _LARGEST_PROBE_REPLY:
        data += chunk
        chunk = yield READ
    yield CLOSE
    if isinstance(chunk, Exception) or is_passing_status(head.status):
        raise Unavailable(head)
    return bytes(data)


def _streamed_text(api: Api, body: bytes) -> str:
    engine, translating = Engine(DEFAULTS, Request(), Guess(api, firm=True)), Translating(api)
    events = engine.feed(body)[0] + engine.finish()[0]
    deltas = [delta for event in events for delta in translating.deltas_of(event)]
    return "".join(delta.text for delta in deltas if isinstance(delta, TextDelta))

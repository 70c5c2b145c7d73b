"""Find out whether a server really continues a text that it is given, or starts over."""

from collections.abc import Generator
from typing import Any

from wholestream._apis.resume_rules import PrefillRules
from wholestream._delivery.commands import Command, Head, Send, Wait
from wholestream._engine.detect import Brief, Guess
from wholestream._engine.engine import Engine
from wholestream._engine.translator import StreamTranslator
from wholestream._model import payload
from wholestream._model.deltas import TextDelta
from wholestream._model.json import Json, write
from wholestream._model.options import DEFAULTS
from wholestream._model.request import Request
from wholestream._resume.memory import Probe, Support
from wholestream._resume.refusals import Refused, fetch
from wholestream._resume.request import Resendable

TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")

_SETTINGS = ("model", "anthropic_version")
_THINKING = ("thinking", "reasoning", "reasoning_effort", "chat_template_kwargs", "enable_thinking", "think")
_CANNOT = (400, 422)  # the statuses with which a server says that it does not take such a request
_GLANCE = 0.05  # seconds between two looks at another stream's probe


class Prober:
    """Asks one server for one token at a time, to read the count of the prompt's. It raises `Refused`."""

    def __init__(self, request: Resendable, prefill_rules: PrefillRules) -> None:
        self._request = request
        self._prefill_rules = prefill_rules
        self._settings = {key: request.body[key] for key in _SETTINGS + _THINKING if key in request.body}
        limits = [name for name in TOKEN_LIMITS if name in request.body] or ["max_tokens"]
        self._one_token: Json = dict.fromkeys(limits, 1) | {"stream": False}
        self.bare = self._settings | prefill_rules.probe()  # a request with a tiny prompt

    def support(self) -> Generator[Command, Any, Support | None]:
        """Only a real answer is remembered, for this URL, model and thinking settings."""
        memory = self._request.client.memory
        key = write([self._request.url, self._settings])
        own = Probe()
        while (probe := memory.probe_for(key, own)) is not own:
            while not probe.is_over:
                yield Wait(_GLANCE)
                self._request.check_is_open()
            if probe.refused:
                raise probe.refused.with_traceback(None)
            if probe.is_answered:
                return probe.support
        try:
            own.support = yield from self._probe()
            own.is_answered = True
        except Refused as refused:
            if refused.status not in _CANNOT:
                own.refused = refused
                raise
            own.is_answered = True
        finally:
            if not own.is_answered:
                memory.forget_probe(key)
            own.is_over = True
        return own.support

    def count(self, request: Json) -> Generator[Command, Any, tuple[int | None, str]]:
        """The tokens in a request's prompt, if the server tells, and the text that it gives."""
        request = {key: value for key, value in request.items() if key != "stream_options"} | self._one_token
        reply = payload.first_object((yield from fetch(Send(request), self._request.timeouts)))
        if not reply or reply.get("error"):  # such as a proxy's page, which says nothing about the server
            raise Refused(Head(200, {}))
        tokens, text = self._prefill_rules.read_probe(reply)
        if type(tokens) is int and tokens > 0:
            return tokens, text
        return None, text

    def _probe(self) -> Generator[Command, Any, Support | None]:
        """One word of prefill must add exactly one token to the prompt. A server that starts over adds a whole turn."""
        prefill_rules = self._prefill_rules
        before, _ = yield from self.count(self.bare)
        if not before:
            return None
        if prefill_rules.most_bare_tokens and before > prefill_rules.most_bare_tokens:
            return None
        for form in prefill_rules.forms:
            request = prefill_rules.continuing(self.bare, prefill_rules.probe_word) | form
            after, text = yield from self.count(request)
            if after is None:
                return None
            if after != before + 1:
                continue
            if text.startswith(prefill_rules.probe_word):  # llama.cpp echoes in a whole reply, but not in a stream
                body = yield from fetch(Send(request | self._one_token | {"stream": True}), self._request.timeouts)
                text = self._streamed_text(body) or text
            return Support(form, echoes=text.startswith(prefill_rules.probe_word), bare_tokens=before)
        return None

    def _streamed_text(self, body: bytes) -> str:
        api = self._request.api
        engine = Engine(Brief(DEFAULTS, Request(), Guess(api, firm=True), needs_text=True))
        translator = StreamTranslator(api)
        events = engine.feed(body)[0] + engine.finish()[0]
        deltas = [delta for event in events for delta in translator.deltas_of(event)]
        return "".join(delta.text for delta in deltas if isinstance(delta, TextDelta))

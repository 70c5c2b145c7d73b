"""A mock server that answers each request from a script, and ways to read it."""

import json
import re
from itertools import pairwise

import wholestream
from tests.support import LIBRARIES, REQUESTS, headers_at, read_once, responder, typed
from wholestream._resume import clock

PATHS = {"chat": "chat/completions", "completions": "completions", "responses": "responses", "messages": "messages"}
PATHS |= {"gemini": "models/m:streamGenerateContent", "ollama": "api/chat", "converse": "model/m/converse-stream"}
PATHS |= {"cohere": "v2/chat", "interactions": "interactions"}
OVERLOAD = typed("error", error={"type": "overloaded_error", "message": "Overloaded"})


class Script:
    """Each answer is a body, a body and the exception that follows it, a status, JSON, a response, an exception, or a
    function of the request that gives one of these.
    """

    def __init__(self, *answers, library=LIBRARIES[-1], in_events=False):
        self._in_events = in_events  # a read for each event, and not one for the body
        self.library, self.answers, self.requests = library, answers, []
        self.times = []  # of the requests
        self._options = self._transport = None

    @property
    def bodies(self):
        return [json.loads(request.content or "null") for request in self.requests]

    @property
    def waits(self):
        """The seconds before each request but the first."""
        return [round(later - earlier, 3) for earlier, later in pairwise(self.times)]

    def __call__(self, request):
        self.requests.append(request)
        self.times.append(clock.now())
        answer = self.answers[min(len(self.requests), len(self.answers)) - 1]
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, self.library.Response):
            return self.library.Response(answer.status_code, headers=answer.headers, content=answer.content)
        if isinstance(answer, Exception):
            raise answer
        if isinstance(answer, int | dict):
            status, body = (answer, {}) if isinstance(answer, int) else (200, answer)
            return self.library.Response(status, json=body, headers={"retry-after": "3"} if status == 429 else {})
        body, error = answer if isinstance(answer, tuple) else (answer, None)

        def reads():
            yield from events_of(bytes(body)) if self._in_events else [bytes(body)]
            if error:
                raise getattr(self.library, error)("lost")

        return responder(self.library, reads(), headers=headers_at(request.url.path))(request)

    def open(self, api, request=(), headers=None, **options):
        if self._options != options:  # with the same ones, it is the same client
            binding, mock = getattr(wholestream, self.library.__name__), self.library.MockTransport(self)
            self._options, self._transport = options, binding.Transport(mock, **{"resume": 3} | options)
        body = (
            REQUESTS.get(api, {"model": "m", "contents": [], "input": ""})
            | {"stream": True, "messages": [{"role": "user", "content": "Go"}]}
            | dict(request)
        )
        url = f"http://llm.invalid/v1/{PATHS[api]}"
        return self._transport.handle_request(self.library.Request("POST", url, json=body, headers=headers))

    def read(self, api, request=(), *, restarts=False, **options):
        return read_once(self.open(api, request, **options), restarts=restarts)


def events_of(body):
    if body.startswith(b"\0"):
        length = int.from_bytes(body[:4]) or len(body)
        return [body[:length], *events_of(body[length:])]
    if body.startswith(b'{"model":"fake"'):
        return body.splitlines(keepends=True)
    return list(filter(None, re.split(rb"(?<=\n\n)|(?<=\r\n\r\n)", body)))


def until(stream, text):
    """A stream's events, up to and with the one that holds a text."""
    events = list(stream)
    return b"".join(events[: next(n for n, event in enumerate(events, 1) if f'"{text}"'.encode() in event)])

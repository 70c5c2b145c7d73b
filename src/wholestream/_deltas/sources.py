"""Open whatever `deltas` and `adeltas` are given, with an engine that also makes deltas."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

from wholestream._apis import api_of_path
from wholestream._client.pump import AsyncPump, BasePump, Pump
from wholestream._client.relay import checked, wrong_mode
from wholestream._client.routing import is_plain
from wholestream._client.transport import PUMP
from wholestream._client.wrap import response_of
from wholestream._engine.detect import Guess
from wholestream._engine.engine import Engine
from wholestream._model.errors import ServerError
from wholestream._model.options import resolve
from wholestream._model.report import Reporter

_ALREADY_READ = "the source was already read or closed; pass it unread, from stream=True or client.stream(...)"


class Source(NamedTuple):
    """An engine that translates, and what drives it."""

    engine: Engine
    pump: Any  # iterating over it drives the engine
    response: Any


def open_source(source: Any, given: Mapping[str, Any], *, is_async: bool) -> Source:
    options, response = resolve(given), response_of(source)
    if response is None:
        chunks, api = _checked_chunks(source, is_async=is_async), None
    else:
        _check_response(response, is_async=is_async)
        chunks = _body_of(response, is_async=is_async)
        api = api_of_path(response._request.url.path) if response._request else None
        if (wrapped := response.extensions.get(PUMP)) and not wrapped.started:
            if given:
                raise TypeError(f"the client is wrapped, so its options apply: give {', '.join(given)} to wrap()")
            _claim(response, chunks)
            return Source(_tap(wrapped), wrapped, response)
        _claim(response, chunks)
    guess = Guess(api, firm=True) if api and not options["api"] else None
    engine = Engine(options, Reporter(options["on_repair"]), guess)
    pump = (AsyncPump if is_async else Pump)(engine, chunks, response)
    return Source(_tap(pump), pump, response)


def _tap(pump: BasePump) -> Engine:
    engine = pump.tap()
    if engine.api_name == "other":
        raise ValueError("deltas need an api of chat, completions, responses or messages; for other, use repair()")
    return engine


def _checked_chunks(source: Any, *, is_async: bool) -> Any:
    if (inspect.isgenerator(source) and not source.gi_frame) or (inspect.isasyncgen(source) and not source.ag_frame):
        raise ValueError(_ALREADY_READ)
    return checked(source, is_async=is_async)


def _check_response(response: Any, *, is_async: bool) -> None:
    if not response.is_success:
        raise ServerError(
            f"the server answered with status {response.status_code}, not a stream; "
            "call response.raise_for_status() first, or read the body for the reason"
        )
    if not hasattr(response.stream, "__aiter__" if is_async else "__iter__"):
        raise wrong_mode(is_async=is_async)
    built_whole = hasattr(response, "_content") and not response.num_bytes_downloaded  # as a mock's response is
    if (response.is_stream_consumed or response.is_closed) and not built_whole:
        raise ValueError(_ALREADY_READ)


def _body_of(response: Any, *, is_async: bool) -> Any:
    if is_plain(response):
        return response.stream
    return response.aiter_bytes() if is_async else response.iter_bytes()


def _claim(response: Any, chunks: Any) -> Any:
    """Reading `response.stream` directly does not mark the response as read."""
    response.is_stream_consumed |= chunks is response.stream
    return chunks

"""What the sync and async iterators share: everything but their loops."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from wholestream._client.closing import aclose_all, close_all
from wholestream._deltas.builder import Builder
from wholestream._deltas.regroup import ByGraphemes, ByThinkTags
from wholestream._deltas.sources import open_source
from wholestream._engine import endings
from wholestream._model.deltas import (
    Delta,
    ReasoningDelta,
    RefusalDelta,
    TextDelta,
    ToolCallDelta,
    Translation,
    VendorField,
)
from wholestream._model.errors import StreamError
from wholestream._model.options import Options
from wholestream._model.reply import Reply
from wholestream._text.graphemes import splitter


class Reading:
    """Takes the engine's translations through the optional stages, and joins what comes out into the reply."""

    def __init__(self, source: Any, options: Options, *, think_tags: bool, graphemes: bool, is_async: bool) -> None:
        for name, value in (("think_tags", think_tags), ("graphemes", graphemes)):
            if not isinstance(value, bool):
                raise ValueError(f"{name} must be True or False, not {value!r}")
        self._stages: list[ByThinkTags | ByGraphemes] = [ByThinkTags()] if think_tags else []
        if graphemes:
            splitter()  # fails now if the extra is missing
            self._stages.append(ByGraphemes())
        self._builder = Builder()
        self.settled = False  # the app has been told how the stream ended, or has closed it
        self._last_event: Translation = []  # the deltas of the latest event that was read in full
        # With these, the loop can turn a text from the fast path into its delta, and add it to the reply.
        self.shortcut: Callable[[str], Delta] | None = None
        self.add_text: Callable[[str], object] = len
        self.engine, self.pump, self._response, self.report = open_source(source, options, is_async=is_async)
        self._to_close: tuple[object, ...] = (self._response, self.pump, source)

    def take(self, item: Translation | str, *, last: bool = False) -> Iterator[Delta]:
        """The deltas to hand out for an event. Each joins the reply as it is handed out."""
        if isinstance(item, str):
            deltas = self._continue_with(item)
        else:
            self._last_event, self.shortcut = item, None
            deltas = item
        for stage in self._stages:
            deltas = list(stage.push(deltas, last=last))
        for delta in deltas:
            self._builder.add(delta)
            if not isinstance(delta, VendorField):
                yield delta

    def _continue_with(self, text: str) -> Translation:
        """The delta for a text from the fast path is like the last one, if the last event had any."""
        make: Callable[[str], Delta]
        match self._last_event:
            case [*_, TextDelta() | ReasoningDelta() | RefusalDelta() as delta]:
                make = partial(type(delta), choice=delta.choice) if delta.choice else type(delta)
            case [*_, ToolCallDelta() as delta]:
                make = partial(ToolCallDelta, delta.index, None, None, choice=delta.choice)
            case _:
                return []
        if not self._stages:
            self.shortcut, self.add_text = make, self._builder.writer_for(delta)
        return [make(text)]

    def reply(self) -> Reply:
        return self._builder.reply()

    def replies(self) -> list[Reply]:
        return self._builder.replies()

    def drain(self) -> None:
        if self._settle_for_drain():
            self.pump.drain(self._response.extensions.get("network_stream"))

    async def adrain(self) -> None:
        if self._settle_for_drain():
            await self.pump.drain()

    def _settle_for_drain(self) -> bool:
        """Whether to read past `[DONE]`. An HTTP/1.1 connection is used again only if its body was read to the end."""
        self.settled = not self.engine.error
        return self.settled and self._response is not None and self._response.http_version == "HTTP/1.1"

    def raise_any_error(self) -> None:
        """The loop calls this when it has handed out every delta."""
        self.settled = True
        if error := self.engine.error:
            raise self._with_reply(error)

    def raise_if_interrupted(self) -> None:
        """A generator that an exception has passed through just ends. That must not look like a whole reply."""
        if not self.settled:
            raise self._with_reply(self.engine.error or endings.interrupted())

    def _with_reply(self, error: StreamError) -> StreamError:
        self._builder.failed = True
        error.reply = self._builder.reply()
        return error

    def close(self) -> None:
        things, self._to_close = self._to_close, ()
        if things:
            close_all(*things)

    async def aclose(self) -> None:
        things, self._to_close = self._to_close, ()
        if things:
            await aclose_all(*things)

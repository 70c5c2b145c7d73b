"""What the sync and async iterators share: everything but their loops."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, Literal

import msgspec

from wholestream._client.closing import aclose_all, close_all
from wholestream._deltas.builder import Builder
from wholestream._deltas.regroup import ByGraphemes, ByThinkTags
from wholestream._deltas.sources import open_source
from wholestream._engine import endings
from wholestream._engine.output import Translated
from wholestream._model.deltas import (
    CallNote,
    Delta,
    RawEvent,
    ReasoningDelta,
    RefusalDelta,
    TextDelta,
    ToolCallDelta,
    Translation,
)
from wholestream._model.errors import StreamError
from wholestream._model.options import Options
from wholestream._model.reply import Reply
from wholestream._model.report import Report
from wholestream._model.transcript import Transcript
from wholestream._text.graphemes import splitter

_MOST_WAITING = 256  # deltas; joined, they take less memory
_NO_EVENT = Translated(b"", [], None)


class Views(msgspec.Struct):
    """The options that only the iterators have."""

    think_tags: bool | Literal["implicit"]
    graphemes: bool
    raw: bool


def _stages_for(views: Views) -> list[ByThinkTags | ByGraphemes]:
    if not (isinstance(views.think_tags, bool) or views.think_tags == "implicit"):
        raise ValueError(f'think_tags must be True or False, or "implicit", not {views.think_tags!r}')
    for name, value in (("graphemes", views.graphemes), ("raw", views.raw)):
        if not isinstance(value, bool):
            raise ValueError(f"{name} must be True or False, not {value!r}")
    stages: list[ByThinkTags | ByGraphemes] = []
    if views.think_tags:
        stages.append(ByThinkTags(implicit=views.think_tags == "implicit"))
    if views.graphemes:
        splitter()  # fails now if the extra is missing
        stages.append(ByGraphemes())
    return stages


def _maker_of(delta: Delta | CallNote) -> Callable[[str], Delta] | None:
    """What makes the same delta with another text."""
    if type(delta) is TextDelta or type(delta) is ReasoningDelta or type(delta) is RefusalDelta:
        return partial(type(delta), choice=delta.choice) if delta.choice else type(delta)
    if type(delta) is ToolCallDelta:
        make = partial(ToolCallDelta, delta.index, None, None)
        return partial(make, choice=delta.choice) if delta.choice else make
    return None


class Reading:
    """Takes the engine's translations through the optional stages, and joins what comes out into the reply."""

    def __init__(self, source: Any, options: Options, views: Views, *, is_async: bool) -> None:
        self._stages = [] if views.think_tags is views.graphemes is views.raw is False else _stages_for(views)
        self._raw = views.raw
        self._builder = Builder()
        self._transcript = Transcript()
        self._last_event = _NO_EVENT  # the latest that was read in full
        self.settled = False  # the app has been told how the stream ended, or has closed it
        # With these, the loop can turn a text from the fast path into its delta, and keep it, without a call to us.
        self.shortcut: Callable[[str], Delta] | None = None
        self.keep_text: Callable[[str], object] = len

        opened = open_source(source, options, is_async=is_async)
        self.engine, self.pump, self._response = opened.engine, opened.pump, opened.response
        self._clients_report = opened.clients_report
        self._to_close = opened.to_close
        if views.raw:
            self.engine.uses_fast_path = False

    @property
    def report(self) -> Report:
        return self._clients_report or self.engine.report

    def take(self, item: Translated | str) -> Iterable[Delta | RawEvent]:
        """What to hand out for an event. Each delta joins the reply as it is handed out."""
        if isinstance(item, str):
            return self._continue_with(item)
        self._last_event, self.shortcut = item, None
        self._transcript.entries.append(item.data)
        deltas = self._hand_out(item.deltas) if item.deltas else ()
        return chain([RawEvent(json.loads(item.data))], deltas) if self._raw else deltas

    def take_rest(self) -> Iterable[Delta]:
        """What the stages still hold when the stream has ended."""
        return self._hand_out([], last=True) if self._stages else ()

    def _hand_out(self, deltas: Translation, *, last: bool = False) -> Iterator[Delta]:
        builder = self._builder
        if len(builder.waiting) > _MOST_WAITING:
            builder.join()
        for stage in self._stages:
            deltas = list(stage.push(deltas, last=last))
        for delta in deltas:
            builder.waiting.append(delta)
            if type(delta) is not CallNote:
                yield delta

    def _continue_with(self, text: str) -> Iterable[Delta]:
        """The delta for a text from the fast path is like the last one, if the last event had any."""
        last = self._last_event
        more = self._transcript.lengthen_last(last.run.text if last.run else "")
        more.write(text)
        make = _maker_of(last.deltas[-1]) if last.deltas else None
        if not make:
            return ()
        if self._stages:
            return self._hand_out([make(text)])
        self._builder.waiting.append(more)  # the reply and the transcript share the text
        self.shortcut, self.keep_text = make, more.write
        return (make(text),)

    def reply(self, choice: int = 0) -> Reply:
        return self._builder.reply(choice, self._transcript.so_far(self.engine.native_form), self.engine.identity)

    def replies(self) -> list[Reply]:
        return [self.reply(choice) for choice in range(self._builder.choices)]

    def drain(self) -> None:
        if self._settle_for_drain():
            self.pump.drain(self._response.extensions.get("network_stream"))

    async def adrain(self) -> None:
        if self._settle_for_drain():
            await self.pump.drain()

    def _settle_for_drain(self) -> bool:
        """Whether to read past `[DONE]`. An HTTP/1.1 connection is used again only if its body was read to the end."""
        self.settled = self._builder.has_ended = not self.engine.error
        has_more = self.settled and not self.pump.has_ended
        return has_more and self._response is not None and self._response.http_version == "HTTP/1.1"

    def raise_any_error(self) -> None:
        """The loop calls this when it has handed out every delta."""
        self.settled = True
        if error := self.engine.error:
            raise self._with_reply(self.report.error or error)  # a wrapped client's own knows more of the cause

    def raise_if_interrupted(self) -> None:
        """A generator that an exception has passed through just ends. That must not look like a whole reply."""
        if not self.settled:
            raise self._with_reply(self.engine.error or endings.interrupted())

    def _with_reply(self, error: StreamError) -> StreamError:
        error.reply = self.reply()
        return error

    def close(self) -> None:
        things, self._to_close = self._to_close, ()
        if things:
            close_all(*things)

    async def aclose(self) -> None:
        things, self._to_close = self._to_close, ()
        if things:
            await aclose_all(*things)

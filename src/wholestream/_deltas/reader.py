"""What the sync and async iterators share: everything but their loops."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, Literal

import msgspec

from wholestream._client.closing import aclose_all, close_all
from wholestream._deltas.builder import Builder
from wholestream._deltas.regroup import ByGraphemes, ByThinkTags
from wholestream._deltas.sources import open_source
from wholestream._engine import errors
from wholestream._engine.translator import StreamTranslator
from wholestream._model.deltas import CallNote, Delta, RawEvent, Translation
from wholestream._model.events import Event, MoreText
from wholestream._model.options import Options
from wholestream._model.reply import Reply, StreamError
from wholestream._model.report import Report
from wholestream._model.restart import Restart
from wholestream._model.transcript import Transcript
from wholestream._text.graphemes import splitter

_MOST_WAITING = 256  # deltas; joined, they take less memory


class Views(msgspec.Struct):
    """The options that only the iterators have."""

    think_tags: bool | Literal["implicit"]
    graphemes: bool
    raw: bool
    restarts: bool


def _regroupers_for(views: Views) -> list[ByThinkTags | ByGraphemes]:
    if not (isinstance(views.think_tags, bool) or views.think_tags == "implicit"):
        raise ValueError(f'think_tags must be True or False, or "implicit", not {views.think_tags!r}')
    for name, value in (("graphemes", views.graphemes), ("raw", views.raw), ("restarts", views.restarts)):
        if type(value) is not bool:
            raise ValueError(f"{name} must be True or False, not {value!r}")
    regroupers: list[ByThinkTags | ByGraphemes] = []
    if views.think_tags:
        regroupers.append(ByThinkTags(implicit=views.think_tags == "implicit"))
    if views.graphemes:
        splitter()  # fails now if the extra is missing
        regroupers.append(ByGraphemes())
    return regroupers


class ReplyReader:
    """Turns the source's events into deltas, regroups those if asked, and joins them into the reply."""

    def __init__(self, source: Any, options: Options, views: Views, *, is_async: bool) -> None:
        self.is_over = False  # no more of the reply will come, though the body may go on
        self.settled = False  # the app has been told how the stream ended, or has closed it
        self.views = views
        self._is_whole = False
        self._begin_reply()
        self._tap = open_source(source, options, is_async=is_async, restarts=views.restarts)
        self.pump = self._tap.pump
        self._to_close = self._tap.to_close
        self._reporter = self._tap.reporter
        self._translator = StreamTranslator(self._tap.delivery.engine.api)

    def _begin_reply(self) -> None:
        self._regroupers = _regroupers_for(self.views)
        self._builder = Builder()
        self._transcript = Transcript()
        self._make: Callable[[str], Delta] | None = None  # makes a delta of the run in hand
        self._lengthen: Callable[[str], object] = len  # adds to that run in the transcript

    @property
    def report(self) -> Report:
        return self._tap.report

    def take(self, event: Event | MoreText) -> Iterable[Delta | RawEvent | Restart]:
        """What to hand out for an event."""
        if type(event) is MoreText:
            if not self._make:
                return self._take_first_more(event)
            delta = self._make(event.text)
            waiting = self._builder.waiting
            self._lengthen(event.text)
            waiting.append(delta)
            if len(waiting) > _MOST_WAITING:
                self._builder.join()
            return (delta,)
        if event.kind != "event":
            if event.kind in ("done", "error"):
                self.is_over = True
            return self._restart(event.value) if event.kind == "restart" else ()
        # What was read as another API is not of this reply. But a completion's first chunks may look like chat's.
        if event.api != self._translator.api.name and event.api != "completions":
            self._transcript = Transcript()
        try:
            deltas = self._translator.deltas_of(event)
        except RecursionError:
            raise errors.nested_too_deeply(len(self._transcript.entries) + 1) from None
        self._make = None
        self._transcript.add(event)
        handed_out = self._hand_out(deltas) if deltas else ()
        return chain([RawEvent(json.loads(event.data))], handed_out) if self.views.raw else handed_out

    def _take_first_more(self, event: MoreText) -> Iterable[Delta | RawEvent | Restart]:
        """Most of a stream is runs of text. Unless an option needs more, the rest of this run takes the short way."""
        if self.views.raw:
            return self.take(self._tap.delivery.engine.wire.in_full(event, self._translator.api.name))
        self._lengthen = self._transcript.lengthener()
        self._lengthen(event.text)
        if not self._regroupers:
            self._make = self._translator.maker()
        return self._hand_out(self._translator.deltas_of(event))

    def _restart(self, error: StreamError) -> tuple[Restart]:
        restart = Restart(self.with_reply(error))
        self._begin_reply()
        self._translator = StreamTranslator(self._translator.api)
        return (restart,)

    def take_rest(self) -> Iterable[Delta]:
        """What the regroupers still hold when the stream has ended."""
        return self._hand_out([], last=True) if self._regroupers else ()

    def _hand_out(self, deltas: Translation, *, last: bool = False) -> Iterator[Delta]:
        """Each delta joins the reply as it is handed out, so that the app never sees one there ahead of time."""
        builder = self._builder
        if len(builder.waiting) > _MOST_WAITING:
            builder.join()
        for regrouper in self._regroupers:
            deltas = list(regrouper.push(deltas, last=last))
        for delta in deltas:
            builder.waiting.append(delta)
            if type(delta) is not CallNote:
                yield delta

    def reply(self, choice: int = 0) -> Reply:
        excerpt = self._transcript.so_far(self._translator.api)
        return self._builder.reply(choice, self._translator.api, excerpt, self._translator.translator.identity)

    def whole_reply(self) -> Reply:
        """An iterator that has failed or was closed just ends when it is read again. That is not a whole reply."""
        if not self._is_whole:
            raise self.with_reply(self._reporter.error or errors.closed_early())
        return self.reply()

    def replies(self) -> list[Reply]:
        return [self.reply(choice) for choice in range(self._builder.choices)]

    def drain(self) -> None:
        if self._settle_for_drain():
            self.pump.executor.drain()

    async def adrain(self) -> None:
        if self._settle_for_drain():
            await self.pump.executor.drain()

    def _settle_for_drain(self) -> bool:
        """Whether to read past `[DONE]`. An HTTP/1.1 connection is used again only if its body was read to the end."""
        if self._reporter.error:
            return False
        self.settled = True
        self._is_whole = True
        self._builder.has_ended = True
        response = self._tap.response
        return not self.pump.has_ended and response is not None and response.http_version == "HTTP/1.1"

    def raise_any_error(self) -> None:
        """The loop calls this when it has handed out every delta."""
        self.settled = True
        if self._tap.sdk_events and self._tap.sdk_events.refusal:
            raise self._tap.sdk_events.refusal
        if error := self._reporter.error:
            raise self.with_reply(self.report.error or error)  # a wrapped client's own knows more of the cause

    def raise_if_interrupted(self) -> None:
        """A generator that an exception has passed through just ends. That must not look like a whole reply."""
        if not self.settled:
            raise self.with_reply(self._reporter.error or errors.interrupted())

    def with_reply(self, error: StreamError) -> StreamError:
        error.reply = self.reply()
        return error

    def close(self) -> None:
        if things := self._take_things_to_close():
            close_all(*things)

    async def aclose(self) -> None:
        if things := self._take_things_to_close():
            await aclose_all(*things)

    def _take_things_to_close(self) -> tuple[object, ...]:
        things = self._to_close
        self._to_close = ()
        return things

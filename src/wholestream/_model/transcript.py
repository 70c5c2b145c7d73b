"""The events that a reply was read from, kept so that its native form can be built if someone asks for it."""

import json
from collections.abc import Callable, Iterable, Iterator
from io import StringIO
from itertools import islice
from typing import Any, NamedTuple, Protocol, final

import msgspec

from wholestream._model.events import Event, Run
from wholestream._model.json import Json, objects


class Joiner(Protocol):
    """What a reply needs from its API. `Api` says what each of these does."""

    @property
    def reply_of(self) -> Callable[[Iterable[Json]], Json]: ...

    @property
    def history_of(self) -> Callable[[Iterable[Json]], list[Json]] | None: ...

    @property
    def final_answer_of(self) -> Callable[[Iterable[Json]], str | None] | None: ...

    @property
    def as_sent(self) -> Callable[[list[Json]], list[Json]]: ...


@final
class _LongEvent(msgspec.Struct):
    """An event, and the text of those after it that differed only in their text."""

    data: bytes
    text: str
    more: StringIO


class Transcript(msgspec.Struct, eq=False):
    """Holds each event's data unparsed. A run of text costs only its text."""

    entries: list[bytes | _LongEvent] = []
    _run: Run | None = None  # of the last event
    chat_choices: dict[tuple[int, int], dict[int, Json]] = {}  # those of the latest excerpt that was asked, by choice

    def add(self, event: Event) -> None:
        self.entries.append(event.data)
        self._run = event.run

    def lengthener(self) -> Callable[[str], object]:
        """A function that adds text to the last event's run."""
        last = self.entries[-1]
        if type(last) is not _LongEvent:
            last = self.entries[-1] = _LongEvent(last, self._run.text if self._run else "", StringIO())
        return last.more.write

    def so_far(self, api: Joiner) -> "Excerpt":
        last = self.entries[-1] if self.entries else None
        return Excerpt(api, self, len(self.entries), last.more.tell() if isinstance(last, _LongEvent) else 0)


class Excerpt(NamedTuple):
    """A transcript as it stood at one moment. It copies nothing, since a transcript only grows."""

    api: Joiner
    transcript: Transcript
    length: int
    more_in_last: int

    def reply(self) -> Json:
        return self.api.reply_of(self._events())

    def chat_choice(self, index: int) -> Json:
        """It must not be changed. All choices are joined at once, so the others are kept too."""
        moment = self.length, self.more_in_last
        if not (choices := self.transcript.chat_choices.get(moment)):
            choices = {choice["index"]: choice for choice in objects(self.reply().get("choices"))}
            self.transcript.chat_choices = {moment: choices}
        return choices.get(index, {})

    def history(self) -> list[Json] | None:
        return self.api.history_of(self._events()) if self.api.history_of else None

    def final_answer(self) -> str | None:
        """The text without the model's remarks on its way there, if it has made any."""
        return self.api.final_answer_of(self._events()) if self.api.final_answer_of else None

    def _events(self) -> Iterator[Json]:
        for number, entry in enumerate(islice(self.transcript.entries, self.length), 1):
            if isinstance(entry, _LongEvent):
                more = entry.more.getvalue()[: self.more_in_last if number == self.length else None]
                yield _replaced(json.loads(entry.data), entry.text, entry.text + more)
            else:
                yield json.loads(entry)


def _replaced(value: Any, old: str, new: str) -> Any:
    """The fast path has made sure that no other field of the event equals its text."""
    if isinstance(value, dict):
        return {key: _replaced(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, old, new) for item in value]
    return new if value == old else value

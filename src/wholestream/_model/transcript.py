"""The events that a reply was read from, kept so that its native form can be built if someone asks for it."""

import json
from collections.abc import Callable, Iterable, Iterator
from io import StringIO
from itertools import islice
from typing import NamedTuple, Protocol, final

import msgspec

from wholestream._model.events import Event, Run
from wholestream._model.json import Json, objects, with_text_replaced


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
    # The choices of the latest excerpt that was asked for one: by the excerpt's two lengths, and then by index.
    chat_choices: dict[tuple[int, int], dict[int, Json]] = {}

    def add(self, event: Event) -> None:
        self.entries.append(event.data)
        self._run = event.run

    def lengthener(self) -> Callable[[str], object]:
        """A function that adds text to the last event's run."""
        last = self.entries[-1]
        if type(last) is not _LongEvent:
            text = self._run.text if self._run else ""
            last = _LongEvent(last, text, StringIO())
            self.entries[-1] = last
        return last.more.write

    def so_far(self, api: Joiner) -> "Excerpt":
        more_in_last = 0
        if self.entries:
            last = self.entries[-1]
            if isinstance(last, _LongEvent):
                more_in_last = last.more.tell()
        return Excerpt(api, self, len(self.entries), more_in_last)


class Excerpt(NamedTuple):
    """A transcript as it stood at one moment. It copies nothing, since a transcript only grows."""

    api: Joiner
    transcript: Transcript
    length: int  # how many entries the transcript had
    more_in_last: int  # how many characters had been added to the last of them

    def reply(self) -> Json:
        return self.api.reply_of(self._events())

    def chat_choice(self, index: int) -> Json:
        """One choice of a chat reply, which the caller must not change. All are joined at once, so all are kept."""
        moment = (self.length, self.more_in_last)
        choices = self.transcript.chat_choices.get(moment)
        if not choices:
            choices = {choice["index"]: choice for choice in objects(self.reply().get("choices"))}
            self.transcript.chat_choices = {moment: choices}
        return choices.get(index, {})

    def history(self) -> list[Json] | None:
        """What goes back in the next request, or `None` if the API takes that in chat form."""
        if self.api.history_of is None:
            return None
        return self.api.history_of(self._events())

    def final_answer(self) -> str | None:
        """The text without the model's remarks on its way there, if it has made any."""
        if self.api.final_answer_of is None:
            return None
        return self.api.final_answer_of(self._events())

    def _events(self) -> Iterator[Json]:
        for number, entry in enumerate(islice(self.transcript.entries, self.length), 1):
            if isinstance(entry, _LongEvent):
                more = entry.more.getvalue()
                if number == self.length:  # this one may have grown since
                    more = more[: self.more_in_last]
                yield with_text_replaced(json.loads(entry.data), entry.text, entry.text + more)
            else:
                yield json.loads(entry)

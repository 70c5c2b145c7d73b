"""Decide when each repaired event of one attempt goes out.

- Events keep their order. One that waits makes all later ones wait.
- An event that needs no change goes out as the bytes that came in.
- What has not gone out can be discarded, with its repairs, since the app knows nothing of it.
"""

from typing import NamedTuple

from msgspec.structs import replace

from wholestream._apis import APIS
from wholestream._apis.resume_rules import Part
from wholestream._engine.engine import Engine
from wholestream._engine.translator import parts_of
from wholestream._model.events import Event, Events, MoreText
from wholestream._model.json import Json, write
from wholestream._resume.delivered import Debt, Delivered, Mismatch
from wholestream._resume.word_boundaries import LONGEST_WORD, ends_word


class _Unreleased(NamedTuple):
    """An event that has not gone out yet."""

    event: Event | MoreText
    parts: list[Part]


class Seam(NamedTuple):
    """Where an attempt meets the reply that the app has."""

    delivered: Delivered
    debt: Debt
    holds_words: bool  # a later attempt may be prefilled, so the text must not stop inside a word
    prefilled_tokens: int = 0

    @property
    def is_replay(self) -> bool:
        return not (self.delivered.is_empty or self.prefilled_tokens)

    def anew(self) -> "Seam":
        """For an attempt that begins the reply again."""
        return Seam(Delivered(self.delivered.limit), Debt({}), self.holds_words)


class Splicer:
    """Holds back the opening events, tool calls and perhaps the last word, and whatever the attempt still owes."""

    def __init__(self, engine: Engine, seam: Seam, *, holds_calls: bool) -> None:
        """Where the reply can restart, a call need not be held."""
        self.holds_output = False  # something more than an opening waits
        self._engine = engine
        self._holds_calls = holds_calls
        self._delivered = seam.delivered
        self._debt = seam.debt
        self._holds_words = seam.holds_words
        self._prefilled_tokens = seam.prefilled_tokens
        self._limit = engine.brief.options["max_event_bytes"]
        self._continues = not seam.delivered.is_empty  # an earlier attempt has begun the reply
        self._is_first_new = self._continues
        self._has_output = self._continues
        self._open_calls: set[int] = set()  # the choices whose calls wait for their finish reason
        self._word = 0  # the length of the word that waits
        self._run_text = ""  # of the latest event, which `MoreText` repeats
        self._run_parts: list[Part] = []
        self._run_flows = False  # its parts are all streamed text, which need not wait for a whole word
        self._waiting: list[_Unreleased] = []
        self._waiting_bytes = 0
        self._out: Events = []

    @property
    def is_waiting(self) -> bool:
        """Whether a heartbeat would have to wait now."""
        return bool(self._waiting) or not self._has_output

    def push(self, events: Events) -> Events:
        """Takes an engine's output, and returns what may go out now. It raises `Mismatch`."""
        for event in events:
            if self._continues:  # every event must be given the first attempt's ids
                self._take_later(self._in_full(event))
            elif type(event) is Event:
                self._take_first(event)
            elif self._run_flows and not self._waiting:
                self._delivered.add_more(self._run_parts, event.text)
                self._out.append(event)
            else:
                self._add(event, [part.with_text(self._run_text, event.text) for part in self._run_parts])
        return self._take_out()

    def push_more(self, more: MoreText) -> Events:
        """Takes one event from the fast path. That is the same as `push([more])`, and quicker."""
        if self._run_flows and not self._waiting:
            self._delivered.add_more(self._run_parts, more.text)
            return [more]
        return self.push([more])

    def release_all(self) -> Events:
        """The attempt has ended, and it is the one that the app gets."""
        self._release()
        return self._take_out()

    def _take_first(self, event: Event) -> None:
        """Take an event of the attempt that begins the reply."""
        parts = parts_of(event)
        if event.run:
            self._run_text = event.run.text
            self._run_parts = parts
            self._run_flows = bool(parts) and all(part.is_streamed for part in parts) and not self._holds_words
        self._add(event, parts)

    def _take_later(self, event: Event) -> None:
        """Take an event of an attempt that continues the reply. What it only repeats is left out."""
        is_catching_up = self._is_first_new or not self._debt.is_settled
        new = self._debt.pay(parts_of(event))
        if is_catching_up and not new and event.kind != "done":
            return
        if event.kind == "event":
            self._fit(event.value, has_new=bool(new))
            event = replace(event, raw=None, data=write(event.value).encode(), run=None)
        self._add(event, new)

    def _in_full(self, event: Event | MoreText) -> Event:
        if type(event) is MoreText:
            return self._engine.wire.in_full(event, self._engine.api.name)
        return event

    def _fit(self, event: Json, *, has_new: bool) -> None:
        """Make an event of a later attempt part of the reply that the app already has."""
        rules = self._engine.api.resume_rules
        if self._is_first_new and has_new:
            self._is_first_new = False
            rules.drop_repeats(event)
        if rules.identity(event):
            event.update(self._delivered.identity)
        if self._prefilled_tokens and (prefill_rules := self._engine.api.prefill_rules):
            prefill_rules.count_as_output(event, self._prefilled_tokens)

    def _add(self, event: Event | MoreText, parts: list[Part]) -> None:
        if self._word:
            self._end_word(parts)
        self._waiting.append(_Unreleased(event, parts))
        self._waiting_bytes += event.size
        self._follow(parts)
        must_go = self._waiting_bytes > self._limit or (type(event) is Event and event.kind == "done")
        word_waits = 0 < self._word <= LONGEST_WORD
        may_go = self._has_output and not self._open_calls and not word_waits
        if self._debt.is_settled and (may_go or must_go):
            self._release()
        elif must_go:
            raise Mismatch

    def _end_word(self, parts: list[Part]) -> None:
        """A text with white space in it ends the word that waits."""
        text = "".join(part.text for part in parts if part.kind == "answer")
        if self._debt.is_settled and not self._open_calls and any(map(str.isspace, text)):
            self._release()
            self._delivered.ends_between_words = text[0].isspace()

    def _follow(self, parts: list[Part]) -> None:
        """Note what an event's parts open and close."""
        for part in parts:
            if part.kind != "opening":
                self._has_output = True
                self.holds_output = True
            if (part.kind == "call" and self._holds_calls) or (part.kind == "finish" and self._engine.has_half_call):
                self._open_calls.add(part.group)
            elif part.kind == "finish":
                self._open_calls.discard(part.group)
            if self._holds_words and part.kind == "answer" and not ends_word(part.text):
                self._word += len(part.text.split()[-1])
            else:
                self._word = 0

    def _release(self) -> None:
        delivered = self._delivered
        for event, parts in self._waiting:
            self._out.append(event)
            delivered.add(parts)
            delivered.is_empty = False
            if not delivered.identity and type(event) is Event and event.kind == "event":
                delivered.identity = APIS[event.api].resume_rules.identity(event.value)
        self._waiting = []
        self._waiting_bytes = 0
        self._word = 0
        self.holds_output = False

    def _take_out(self) -> Events:
        out = self._out
        self._out = []
        return out

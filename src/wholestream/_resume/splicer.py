"""Decide when each repaired event of one attempt goes out.

- Events keep their order. One that waits makes all later ones wait.
- An event that needs no change goes out as the bytes that came in.
- What has not gone out can be discarded, since the app knows nothing of it.
"""

from typing import NamedTuple

from wholestream._apis.api import Api
from wholestream._apis.resuming import Part
from wholestream._model import payload
from wholestream._model.frame import Frame
from wholestream._model.json import Json, obj, write
from wholestream._resume.delivered import Debt, Delivered, Mismatch
from wholestream._resume.words import LONGEST_WORD, ends_word
from wholestream._wires.sse.framer import Framer
from wholestream._wires.sse.writer import Writer


class _Waiting(NamedTuple):
    """An event that has not gone out yet."""

    raw: bytes
    parts: list[Part]
    identity: Json


class Splicer:
    """Holds back the opening events, tool calls and perhaps the last word, and whatever the attempt still owes."""

    def __init__(
        self, api: Api, delivered: Delivered, debt: Debt, limit: int, *, holds_words: bool, prefilled_tokens: int = 0
    ) -> None:
        self._api = api
        self._delivered = delivered
        self._debt = debt
        self._limit = limit
        self._holds_words = holds_words
        self._prefilled_tokens = prefilled_tokens
        self._continues = not delivered.is_empty  # an earlier attempt has begun the reply
        self._framer = Framer.for_repaired(limit)
        self._waiting: list[_Waiting] = []
        self._waiting_bytes = 0
        self._has_output = self._continues
        self._open_calls: set[int] = set()  # the choices whose calls wait for their finish reason
        self._word = 0  # the length of the word that waits
        self._is_first_new = self._continues
        self._out: list[bytes] = []
        self.has_released = False

    @property
    def has_caught_up(self) -> bool:
        return self._debt.is_settled

    @property
    def holds_output(self) -> bool:
        return any(part.kind != "opening" for event in self._waiting for part in event.parts)

    @property
    def holds_only_text(self) -> bool:
        return all(part.kind == "answer" for event in self._waiting for part in event.parts)

    @property
    def waiting_text_events(self) -> int:
        return sum(any(part.is_streamed for part in event.parts) for event in self._waiting)

    def push(self, repaired: bytes) -> bytes:
        """Takes an engine's output, and returns what may go out now. It raises `Mismatch`."""
        for frame in self._framer.feed(repaired):
            self._take(frame)
        return self._take_out()

    def release_all(self) -> bytes:
        """The attempt has ended, and it is the one that the app gets."""
        for frame in self._framer.finish():
            self._take(frame)
        self._release()
        return self._take_out()

    def _take(self, frame: Frame) -> None:
        values = payload.read(frame.data).values if frame.data else []
        event = obj(values[0]) if values else {}
        parts = self._api.resuming.parts(event)
        raw = frame.raw
        if self._continues:
            is_catching_up = self._is_first_new or not self._debt.is_settled
            parts = self._debt.pay(parts)
            if is_catching_up and not parts and values != [payload.DONE]:
                return
            raw = self._fitted(frame, event, parts) if event else raw
        self._before(parts)
        self._waiting.append(_Waiting(raw, parts, self._api.resuming.identity(event)))
        self._waiting_bytes += len(raw)
        is_last = values == [payload.DONE] or self._waiting_bytes > self._limit
        may_go = self._follow(parts)
        if self._debt.is_settled and (may_go or is_last):
            self._release()
        elif is_last:
            raise Mismatch

    def _fitted(self, frame: Frame, event: Json, new: list[Part]) -> bytes:
        """An event of a later attempt, as part of the reply that the app already has."""
        resuming = self._api.resuming
        if self._is_first_new and new:
            self._is_first_new = False
            resuming.drop_repeats(event)
        if resuming.identity(event):
            event.update(self._delivered.identity)
        if self._prefilled_tokens and self._api.prefilling:
            self._api.prefilling.count_as_output(event, self._prefilled_tokens)
        writer = Writer()
        writer.write(write(event), frame.name, frame)
        return writer.take()

    def _before(self, parts: list[Part]) -> None:
        """A text with white space in it ends the word that waits."""
        text = "".join(part.text for part in parts if part.kind == "answer")
        if self._word and self._debt.is_settled and not self._open_calls and any(map(str.isspace, text)):
            self._release()
            self._delivered.ends_between_words = text[0].isspace()

    def _follow(self, parts: list[Part]) -> bool:
        """Note what an event's parts open and close. Returns whether all that waits may go out."""
        for part in parts:
            self._has_output |= part.kind != "opening"
            if part.kind == "call":
                self._open_calls.add(part.group)
            elif part.kind == "finish":
                self._open_calls.discard(part.group)
            is_in_word = self._holds_words and part.kind == "answer" and not ends_word(part.text)
            self._word = self._word + len(part.text.split()[-1]) if is_in_word else 0
        return self._has_output and not self._open_calls and not 0 < self._word <= LONGEST_WORD

    def _release(self) -> None:
        for raw, parts, identity in self._waiting:
            self._out.append(raw)
            self._delivered.add(parts)
            self._delivered.is_empty = False
            self._delivered.identity = self._delivered.identity or identity
            self.has_released |= bool(parts)
        self._waiting, self._waiting_bytes, self._word = [], 0, 0

    def _take_out(self) -> bytes:
        out = b"".join(self._out)
        self._out.clear()
        return out

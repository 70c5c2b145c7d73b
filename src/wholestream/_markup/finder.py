"""Follow one text, and tell whether it ends with calls.

The text is prose, with stretches of markup in it. It is read once: where markup breaks off, prose goes on from there.
So a call inside the value of a broken one is not found, which is also the safer reading.
"""

from typing import NamedTuple

import msgspec

from wholestream._markup.dialects import (
    BARE_JSON,
    BEGINNING,
    CLOSER,
    DIALECTS,
    ENDING,
    FIRST_CHARACTER,
    OPENER,
    STOP,
    TAG_IN_PROSE,
)
from wholestream._markup.offer import AllowedCall, Offer
from wholestream._markup.pairs import PairsDialect
from wholestream._markup.quoting import Quoting, is_indented
from wholestream._markup.scanner import BrokenMarkup, Parser, Scanner
from wholestream._markup.written import Dialect

_BATCH = 4096  # characters of prose that are read together
_TAIL = 64  # so many characters hold any closing tag


class Leak(NamedTuple):
    """Markup at the end of a text."""

    text: str = ""
    calls: list[AllowedCall] | None = None  # if it is nothing but calls that may be run, and none of it has been let go


class _Stretch(msgspec.Struct):
    """What may be markup, from some place in the text on."""

    start: int
    qualifies: bool  # so far
    is_quoted: bool = False
    is_markup: bool = False  # a call has begun in it
    is_json: bool = False  # its latest call has a JSON body
    names: int = 0  # of the calls that have begun
    calls: list[AllowedCall] = []


class Finder:
    """Takes the pieces of the text, and says how much of it can be delivered."""

    def __init__(self, offer: Offer, limit: int, *, makes_calls: bool, holds_all: bool) -> None:
        """With `holds_all`, markup waits even if it cannot become a call. Markup longer than `limit` is not read."""
        self.length = 0
        self.is_blank = True
        self._offer = offer
        self._limit = limit
        self._makes_calls = makes_calls
        self._holds_all = holds_all
        self._text = Scanner()
        self._quoting = Quoting()
        self._stretch: _Stretch | None = _Stretch(0, makes_calls)  # `None` in prose
        self._let_go = 0  # so much has been delivered, whatever it is
        self._batch: list[str] = []
        self._batch_end = _BATCH
        self._tail = ""  # of the prose
        self._earlier: _Stretch | None = None  # the latest that was markup, or had an opener
        self._has_earlier_call = False  # whole or broken; the calls after it may depend on it
        self._has_quoted_markup = False
        self._is_thinking = False  # the text has begun with `<think>`, and has not closed that
        self._leak: Leak | None = None
        self._reading = self._read()

    @property
    def settled(self) -> int:
        """The length of the text that need not wait."""
        stretch = self._stretch
        if not stretch or stretch.is_quoted or stretch.start < self._let_go:
            return self.length
        return stretch.start if stretch.qualifies or self._holds_all else self.length

    def passes(self, text: str) -> bool:
        """Take a piece if it is plainly more prose, as most are. Any other must go to `add`."""
        if self._stretch or "<" in text or "[" in text or self.length > self._batch_end:
            return False
        self.length += len(text)
        self._batch.append(text)
        return True

    def add(self, text: str) -> None:
        self.length += len(text)
        self.is_blank = self.is_blank and not text.strip()
        self._text.add("".join(self._batch) + text)
        self._batch, self._batch_end = [], self.length + _BATCH
        next(self._reading, None)
        if not self._stretch:
            self._take_prose()
        elif self.length - self._stretch.start > self._limit:
            self._reading.close()
            self._text = Scanner()
            self.let_go()

    def let_go(self) -> None:
        """What has come so far is delivered as it is."""
        self._let_go = self.length

    def finish(self) -> Leak | None:
        self._text.is_over = True
        self.add("")
        return self._leak

    def _read(self) -> Parser[None]:
        yield from self._read_start()
        while not self._leak and (yield from self._pass_prose()):
            yield from self._read_bracket()
        if not self._leak and self._ends_like_markup():
            self._leak = Leak()

    def _read_start(self) -> Parser[None]:
        """Only here can JSON alone be a call. White space before a call goes with it."""
        text, start = self._text, self._text.position
        self._stretch = _Stretch(start, self._makes_calls)
        yield from text.skip_space()
        white_space = text.take_record()
        self._quoting.add(white_space)
        delivered = max(self._let_go - start, 0)
        self._stretch = _Stretch(start + delivered, self._makes_calls and not is_indented(white_space))
        yield from self._read_stretch(self._stretch, white_space[delivered:], (*DIALECTS, BARE_JSON))

    def _pass_prose(self) -> Parser[bool]:
        """Returns whether it has come to a bracket, and not to the end."""
        self._stretch = None
        yield from self._text.skip_to(FIRST_CHARACTER)
        self._take_prose()
        return not self._text.is_at_end

    def _read_bracket(self) -> Parser[None]:
        text = self._text
        follows_quoted_call = self._has_quoted_markup and self._tail.endswith("}")
        follows_call = self._has_earlier_call or follows_quoted_call or bool(ENDING.whole.search(self._tail))
        stretch = self._stretch = _Stretch(text.position, self._makes_calls and not follows_call)
        stretch.is_quoted = self._quoting.is_open()
        begins = yield from text.peek(BEGINNING)
        if begins and not stretch.is_quoted:
            self._earlier = stretch
            yield from self._read_stretch(stretch, "", DIALECTS)
            return
        self._has_quoted_markup |= bool(begins)
        stretch.is_quoted = True  # it is no call, so nothing waits while we see what it is
        if not (tag := (yield from text.take(TAG_IN_PROSE))):
            yield from text.character()
        elif tag["name"] != "think":
            self._quoting.note_tag(closes=bool(tag["closes"]))
        elif not tag["closes"]:
            self._is_thinking |= not self._tail
        elif self._is_thinking:
            yield from self._begin_answer()

    def _begin_answer(self) -> Parser[None]:
        """A server without a parser for calls may have none for reasoning. What was drafted there does not count."""
        self._text.take_record()
        self._quoting, self._earlier, self._tail = Quoting(), None, "</think>"
        self._is_thinking = self._has_earlier_call = self._has_quoted_markup = False
        return self._read_start()

    def _ends_like_markup(self) -> bool:
        """Whether markup that broke off, or was quoted, seems to go on to the end. It can only be reported."""
        if self._earlier and self._earlier.is_json and self._tail.endswith(("}", "]")):
            return True
        has_begun = self._earlier is not None or (self._has_quoted_markup and self._quoting.is_open())
        return has_begun and bool(ENDING.whole.search(self._tail))

    def _read_stretch(self, stretch: _Stretch, before: str, dialects: tuple[Dialect, ...]) -> Parser[None]:
        text = self._text
        try:
            while (yield from self._read_calls(stretch, dialects)) or (yield from self._read_wrapper(stretch)):
                yield from text.skip_space()
        except BrokenMarkup:
            stretch.qualifies = False
        if not stretch.is_markup:
            return
        self._earlier, self._has_earlier_call = stretch, True
        yield from text.skip_space()
        if text.is_at_end:
            is_usable = stretch.qualifies and stretch.start >= self._let_go
            self._leak = Leak(before + text.take_record(), stretch.calls if is_usable else None)

    def _read_calls(self, stretch: _Stretch, dialects: tuple[Dialect, ...]) -> Parser[bool]:
        for dialect in dialects:
            if start := (yield from self._text.take(dialect.start)):
                break
        else:
            return False
        stretch.is_markup |= dialect is not BARE_JSON  # that one is markup only once it is whole
        stretch.is_json = not isinstance(dialect, PairsDialect)

        def note_name(name: str) -> None:
            if not (stretch.is_markup or self._offer.could_mean(name)):
                raise BrokenMarkup
            stretch.qualifies = stretch.qualifies and self._offer.allows(name, stretch.names)
            stretch.names += 1

        for written in (yield from dialect.read(self._text, start, note_name)):
            if stretch.qualifies and (call := self._offer.call_of(written)):
                stretch.calls.append(call)
            else:
                stretch.qualifies = False
        stretch.is_markup = True
        return True

    def _read_wrapper(self, stretch: _Stretch) -> Parser[bool]:
        for symbol in (OPENER, CLOSER, STOP) if stretch.is_markup else (OPENER,):
            if (yield from self._text.take(symbol)):
                self._earlier = stretch
                return True
        return False

    def _take_prose(self) -> None:
        prose = self._text.take_record()
        self._quoting.add(prose)
        self._tail = (self._tail + prose).rstrip()[-_TAIL:]

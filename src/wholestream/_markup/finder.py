"""Follow one text, and tell whether it ends with calls.

The text is prose, with stretches of markup in it. It is read once: where markup breaks off, prose goes on from there.
So a call inside the value of a broken one is not found, which is also the safer reading.
"""

from functools import partial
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
    TOOLS,
)
from wholestream._markup.elements import ElementsDialect
from wholestream._markup.name_watch import NameWatch, Opening
from wholestream._markup.offer import AllowedCall, Offer
from wholestream._markup.pairs import PairsDialect
from wholestream._markup.quoting import Quoting, is_indented
from wholestream._markup.scanner import BrokenMarkup, Parser, Scanner
from wholestream._markup.written import Dialect, WrittenCall

_BATCH = 4096  # characters of prose that are read together
_NO_BATCH = -1  # as the end of a batch, it sends every piece to the parser
_TAIL = 64  # so many characters hold any closing tag


class Leak(NamedTuple):
    """Markup at the end of a text."""

    text: str = ""
    # `None` unless the markup is nothing but calls that may be run, and none of it has been delivered as text.
    calls: list[AllowedCall] | None = None


class _Stretch(msgspec.Struct):
    """What may be markup, from some place in the text on."""

    start: int
    qualifies: bool  # nothing so far rules out that it becomes calls
    is_quoted: bool = False
    is_markup: bool = False  # a call has begun in it
    is_json: bool = False  # its latest call has a JSON body
    calls_begun: int = 0
    calls: list[AllowedCall] = []


class Finder:
    """Takes the pieces of one text, and says how much of it can be delivered.

    Args:
        offer: What the request allows.
        limit: Markup of more characters than this is not read.
        makes_calls: Whether markup may become calls. Otherwise it is only reported.
        holds_all: Whether markup waits even if it cannot become calls.
    """

    def __init__(self, offer: Offer, limit: int, *, makes_calls: bool, holds_all: bool) -> None:
        self.length = 0
        self.is_blank = True
        self._offer = offer
        self._limit = limit
        self._makes_calls = makes_calls
        self._holds_all = holds_all

        # Where we are in the text.
        self._text = Scanner()
        self._stretch: _Stretch | None = _Stretch(0, qualifies=makes_calls)  # `None` in prose
        self._delivered = 0  # so many characters have been let go, whatever they are
        self._batch: list[str] = []  # prose that the scanner has not been given yet
        self._batch_end = _NO_BATCH

        # What came before, which decides whether markup that follows can be trusted.
        self._quoting = Quoting()
        self._tail = ""  # the end of the prose
        self._earlier: _Stretch | None = None  # the latest that was markup, or had an opener
        self._has_earlier_call = False  # whole or broken; the calls after it may depend on it
        self._has_quoted_markup = False
        self._is_thinking = False  # the text has begun with `<think>`, and has not closed that

        # Markup that no parser reads.
        self._names = NameWatch(offer)
        self._opening = Opening(offer) if holds_all else None  # `None` once the text need not wait for it

        self._leak: Leak | None = None
        self._parser = self._read()

    @property
    def settled(self) -> int:
        """The length of the text that need not wait."""
        if self._opening:
            return 0
        stretch = self._stretch
        if stretch is None or stretch.is_quoted:
            return self.length
        if stretch.start < self._delivered:  # part of it has gone out as text, so the rest may too
            return self.length
        if stretch.qualifies or self._holds_all:
            return stretch.start
        return self.length

    def passes(self, text: str) -> bool:
        """Take a piece if it is plainly more prose, as most are. Any other must go to `add`."""
        length = self.length
        if length > self._batch_end or "<" in text or "[" in text or "]" in text:
            return False
        self.length = length + len(text)
        self._batch.append(text)
        return True

    def add(self, text: str) -> None:
        """Take any piece, and parse as far as the text now allows."""
        self.length += len(text)
        if self.is_blank and text.strip():
            self.is_blank = False
        text = "".join(self._batch) + text
        self._text.add(text)
        self._names.add(text)
        self._batch = []
        self._batch_end = _NO_BATCH

        if self._opening:
            self._opening.add(text)
            if not self._opening.waits:
                self._opening = None

        next(self._parser, None)
        if self._stretch is None:
            self._take_prose()
            if self._opening is None:
                self._batch_end = self.length + _BATCH
        elif self.length - self._stretch.start > self._limit:
            self._give_up()

    def let_go(self) -> None:
        """Note that the text so far is delivered as it is, so that none of it can become a call."""
        self._delivered = self.length
        if self.length:
            self._opening = None

    def finish(self) -> Leak | None:
        """The markup that the text ended with, if any."""
        self._text.is_over = True
        self.add("")
        return self._leak

    def names_a_tool(self) -> bool:
        """Whether a declared tool's name stands in markup anywhere in the text, which must have ended."""
        self._names.add("".join(self._batch))
        self._batch = []
        return self._names.finish()

    def _give_up(self) -> None:
        self._parser.close()
        self._text = Scanner()  # the old one has a record of all the markup
        self.let_go()

    # The parser. It yields whenever it needs another piece, and `add` makes it go on.

    def _read(self) -> Parser[None]:
        yield from self._read_start()
        while self._leak is None:
            yield from self._pass_prose()
            if self._text.is_at_end:
                break
            yield from self._read_bracket()
        if self._leak is None and self._ends_like_markup():
            self._leak = Leak()

    def _read_start(self) -> Parser[None]:
        """Read the start of the answer, which is the only place where JSON alone can be a call."""
        start = self._text.position
        # White space before a call goes with it, so that must wait too.
        self._stretch = _Stretch(start, qualifies=self._makes_calls)
        yield from self._text.skip_space()
        white_space = self._text.take_record()
        self._quoting.add(white_space)

        delivered = max(self._delivered - start, 0)
        qualifies = self._makes_calls and not is_indented(white_space)
        self._stretch = _Stretch(start + delivered, qualifies=qualifies)
        yield from self._read_stretch(self._stretch, white_space[delivered:], (*DIALECTS, BARE_JSON))

    def _pass_prose(self) -> Parser[None]:
        """Read up to the next bracket, or to the end."""
        self._stretch = None
        yield from self._text.skip_to(FIRST_CHARACTER)
        self._take_prose()

    def _read_bracket(self) -> Parser[None]:
        """Read what a bracket in prose begins: markup, a tag of another kind, or nothing."""
        qualifies = self._makes_calls and not self._follows_call()
        stretch = _Stretch(self._text.position, qualifies=qualifies, is_quoted=self._quoting.is_open())
        self._stretch = stretch

        begins_markup = yield from self._text.peek(BEGINNING)
        if begins_markup and not stretch.is_quoted:
            self._earlier = stretch
            yield from self._read_stretch(stretch, "", DIALECTS)
            return
        if begins_markup:
            self._has_quoted_markup = True
        stretch.is_quoted = True  # it is no call, so nothing waits while we see what it is
        yield from self._read_tag_in_prose()

    def _follows_call(self) -> bool:
        """Whether a call has stayed text before this place. A later one may depend on it, so must not run alone."""
        if self._has_earlier_call:
            return True
        if self._has_quoted_markup and self._tail.endswith("}"):
            return True
        return self._tail_closes_call()

    def _read_tag_in_prose(self) -> Parser[None]:
        tag = yield from self._text.take(TAG_IN_PROSE)
        if tag is None:
            yield from self._text.character()
            return
        closes = bool(tag["closes"])
        if tag["name"] != "think":
            self._quoting.note_tag(closes=closes)
        elif closes and self._is_thinking:
            yield from self._begin_answer()
        elif not closes and not self._tail:
            self._is_thinking = True

    def _begin_answer(self) -> Parser[None]:
        """Start afresh after `</think>`, since what the model drafted before that does not count.

        A server without a parser for calls may have none for reasoning, which then stands in the text too.
        """
        self._text.take_record()
        self._quoting = Quoting()
        self._tail = "</think>"
        self._earlier = None
        self._has_earlier_call = False
        self._has_quoted_markup = False
        self._is_thinking = False
        yield from self._read_start()

    def _read_stretch(self, stretch: _Stretch, white_space: str, dialects: tuple[Dialect, ...]) -> Parser[None]:
        """Read as much markup as follows. If the text ends there, it is the leak, with the white space before it."""
        text = self._text
        try:
            while (yield from self._read_calls(stretch, dialects)) or (yield from self._read_wrapper(stretch)):
                yield from text.skip_space()
        except BrokenMarkup:
            stretch.qualifies = False
        if not stretch.is_markup:
            return

        self._earlier = stretch
        self._has_earlier_call = True
        yield from text.skip_space()
        if not text.is_at_end:
            return
        markup = white_space + text.take_record()
        if stretch.qualifies and stretch.start >= self._delivered:
            self._leak = Leak(markup, stretch.calls)
        else:
            self._leak = Leak(markup)

    def _read_calls(self, stretch: _Stretch, dialects: tuple[Dialect, ...]) -> Parser[bool]:
        """Read a call, or a list of them, in the first dialect that begins here. Return whether any does."""
        for dialect in dialects:
            start = yield from self._text.take(dialect.start)
            if start:
                break
        else:
            return False
        is_json = not isinstance(dialect, PairsDialect | ElementsDialect)
        if dialect not in (BARE_JSON, TOOLS):  # an answer may begin like those, so they are markup only once whole
            stretch.is_markup = True
        stretch.is_json = is_json and stretch.is_markup

        written_calls = yield from dialect.read(self._text, start, partial(self._note_name, stretch))
        stretch.is_markup = True
        stretch.is_json = is_json
        for written in written_calls:
            self._note_call(stretch, written)
        return True

    def _read_wrapper(self, stretch: _Stretch) -> Parser[bool]:
        """Read a tag that stands before, between or after calls. Return whether there is one."""
        wrappers = (OPENER, CLOSER, STOP) if stretch.is_markup else (OPENER,)
        for symbol in wrappers:
            if (yield from self._text.take(symbol)):
                self._earlier = stretch
                return True
        return False

    # What the parser learns.

    def _note_name(self, stretch: _Stretch, name: str) -> None:
        """Judge a call by its name at once, so that one which cannot be run does not wait for its arguments."""
        if not stretch.is_markup and not self._offer.could_mean(name):
            raise BrokenMarkup
        if stretch.qualifies:
            stretch.qualifies = self._offer.allows(name, stretch.calls_begun)
        stretch.calls_begun += 1

    def _note_call(self, stretch: _Stretch, written: WrittenCall) -> None:
        if not stretch.qualifies:
            return
        call = self._offer.call_of(written)
        if call is None:
            stretch.qualifies = False
        else:
            stretch.calls.append(call)

    def _take_prose(self) -> None:
        prose = self._text.take_record()
        self._quoting.add(prose)
        self._tail = (self._tail + prose).rstrip()[-_TAIL:]

    def _ends_like_markup(self) -> bool:
        """Whether markup that broke off, or was quoted, seems to go on to the end. That can only be reported."""
        if self._earlier is None:
            is_in_open_quote = self._has_quoted_markup and self._quoting.is_open()
            return is_in_open_quote and self._tail_closes_call()
        if self._earlier.is_json and self._tail.endswith(("}", "]")):
            return True
        return self._tail_closes_call()

    def _tail_closes_call(self) -> bool:
        return ENDING.whole.search(self._tail) is not None

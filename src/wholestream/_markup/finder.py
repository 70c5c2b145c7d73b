"""Follow one text, and tell whether it ends with calls.

The text is prose, with stretches of markup in it. It is read once: where markup breaks off, prose goes on from there.
So a call inside the value of a broken one is not found, which is also the safer reading.
"""

from typing import NamedTuple

import msgspec

from wholestream._markup.dialects import BARE_JSON, BEGINNING, CLOSER, DIALECTS, ENDING, FIRST_CHARACTER, OPENER, STOP
from wholestream._markup.offer import Call, Offer
from wholestream._markup.quoting import Quoting
from wholestream._markup.scanner import Broken, Reading, Scanner
from wholestream._markup.written import Dialect

_BATCH = 4096  # characters of prose that are read together
_TAIL = 64  # so many characters hold any closing tag


class Leak(NamedTuple):
    """Markup at the end of a text."""

    text: str = ""
    calls: list[Call] | None = None  # if it is nothing but calls that may be run, and none of it has been let go


class _Stretch(msgspec.Struct):
    """What may be markup, from some place in the text on."""

    start: int
    qualifies: bool  # so far
    is_quoted: bool = False
    is_markup: bool = False  # a call has begun in it
    names: int = 0
    calls: list[Call] = []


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
        self._has_markup = False  # quoted or not
        self._has_broken_call = False  # the calls after it may have depended on it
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

    def _read(self) -> Reading[None]:
        text = self._text
        yield from text.skip_space()
        white_space = text.take_record()
        self._quoting.add(white_space)
        self._stretch = _Stretch(self._let_go, self._makes_calls)
        yield from self._read_stretch(self._stretch, white_space[self._let_go :], (*DIALECTS, BARE_JSON))
        while not self._leak and (stretch := (yield from self._find_stretch())):
            yield from self._read_stretch(stretch, "", DIALECTS)
        ends_broken_json = self._has_broken_call and self._tail.endswith(("}", "]"))
        if not self._leak and (ends_broken_json or (self._has_markup and ENDING.whole.search(self._tail))):
            self._leak = Leak()

    def _find_stretch(self) -> Reading[_Stretch | None]:
        """Read prose, up to markup that is not quoted."""
        text = self._text
        while True:
            self._stretch = None
            yield from text.skip_to(FIRST_CHARACTER)
            self._take_prose()
            if text.is_at_end:
                return None
            follows_broken_call = self._has_broken_call or bool(ENDING.whole.search(self._tail))
            qualifies = self._makes_calls and not follows_broken_call
            self._stretch = _Stretch(text.position, qualifies, is_quoted=self._quoting.is_open())
            if (yield from text.peek(BEGINNING)):
                self._has_markup = True
                if not self._stretch.is_quoted:
                    return self._stretch
            yield from text.character()

    def _read_stretch(self, stretch: _Stretch, before: str, dialects: tuple[Dialect, ...]) -> Reading[None]:
        text = self._text
        try:
            while (yield from self._read_calls(stretch, dialects)) or (yield from self._read_wrapper(stretch)):
                yield from text.skip_space()
        except Broken:
            stretch.qualifies = False
            self._has_broken_call |= stretch.is_markup
        self._has_markup |= stretch.is_markup
        yield from text.skip_space()
        if text.is_at_end and stretch.is_markup:
            is_usable = stretch.qualifies and stretch.start >= self._let_go
            self._leak = Leak(before + text.take_record(), stretch.calls if is_usable else None)

    def _read_calls(self, stretch: _Stretch, dialects: tuple[Dialect, ...]) -> Reading[bool]:
        for dialect in dialects:
            if start := (yield from self._text.take(dialect.start)):
                break
        else:
            return False
        stretch.is_markup |= dialect is not BARE_JSON

        def note_name(name: str) -> None:
            if not (stretch.is_markup or self._offer.could_mean(name)):
                raise Broken
            stretch.qualifies = stretch.qualifies and self._offer.allows(name, stretch.names)
            stretch.names += 1

        for written in (yield from dialect.read(self._text, start, note_name)):
            if stretch.qualifies and (call := self._offer.call_of(written)):
                stretch.calls.append(call)
            else:
                stretch.qualifies = False
        stretch.is_markup = True
        return True

    def _read_wrapper(self, stretch: _Stretch) -> Reading[bool]:
        for token in (OPENER, CLOSER, STOP) if stretch.is_markup else (OPENER,):
            if (yield from self._text.take(token)):
                self._has_markup = True
                return True
        return False

    def _take_prose(self) -> None:
        prose = self._text.take_record()
        self._quoting.add(prose)
        self._tail = (self._tail + prose).rstrip()[-_TAIL:]

"""Recover a character from the bytes of its tokens, where the server wrote U+FFFD.

Token bytes often lie, so they count only if decoding them carelessly gives the server's own text.
A U+FFFD for an incomplete character is withheld until the next token says what it was.

The sparkinfer runtime needs this (entrius/gittensor#1732 and #1734). It streams a U+FFFD for a character's first token
and then the whole character, and each token's `bytes` are true.
"""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from wholestream._text.carry import REPLACEMENT

_REPLACEMENTS = re.compile(f"{REPLACEMENT}+")


class Verdict(NamedTuple):
    """What the tokens say that the text should be."""

    earlier: str  # what an earlier event's channel is owed
    text: str  # what this event's text should be
    recovered: bool


class Evidence:
    """Compares one choice's text with the bytes of its tokens."""

    def __init__(self) -> None:
        self.pending = b""  # the tokens' bytes that are not yet a character
        self.withheld = ""  # what the server wrote for them

    def give_up(self) -> str:
        withheld, self.pending, self.withheld = self.withheld, b"", ""
        return withheld

    def weigh(self, text: str, tokens: list[bytes]) -> Verdict:
        data = b"".join(tokens)
        if not data:
            return Verdict(self.give_up() if text else "", text, False)
        earlier = "" if self._continued_by(data) else self.give_up()
        data = self.pending + data
        truth, used = codecs.utf_8_decode(data, "replace", False)
        if REPLACEMENT in text:
            verdict = self._explain(text, tokens, truth, incomplete=used < len(data))
        else:
            verdict = self._settle(text, truth)
        self.pending = data[used:]
        return verdict._replace(earlier=earlier + verdict.earlier)

    def _continued_by(self, data: bytes) -> bool:
        return not codecs.utf_8_decode(self.pending + data[:3], "replace", False)[0].startswith(REPLACEMENT)

    def _settle(self, text: str, truth: str) -> Verdict:
        """The text holds no U+FFFD, but its tokens may complete one that is withheld."""
        if not self.withheld or not (truth or text):
            return Verdict("", text, False)
        withheld = self.give_up()
        if truth and text == truth:  # the server sent the whole character after all
            return Verdict("", text, True)
        if truth and text == truth[1:]:
            return Verdict(truth[0], text, True)
        return Verdict(withheld, text, False)

    def _explain(self, text: str, tokens: list[bytes], truth: str, *, incomplete: bool) -> Verdict:
        for careless in self._careless_decodings(tokens):
            # Tokens such as `</think>` are in the evidence but not in the text.
            before, found, after = _collapse(careless).partition(_collapse(text))
            if found and REPLACEMENT not in before + after and truth.startswith(before) and truth.endswith(after):
                truth = truth[len(before) : len(truth) - len(after)]
                break
        else:
            return Verdict(self.give_up(), text, False)

        if (self.pending and truth) or _collapse(truth + REPLACEMENT * incomplete) != _collapse(text):
            self.withheld = REPLACEMENT if incomplete else ""
            return Verdict("", truth, True)
        if incomplete and text.startswith(truth) and not text[len(truth) :].strip(REPLACEMENT):
            self.withheld += text[len(truth) :]
            return Verdict("", truth, False)
        return Verdict(self.give_up(), text, False)

    def _careless_decodings(self, tokens: list[bytes]) -> Iterator[str]:
        data = b"".join(tokens)
        yield "".join(token.decode("utf-8", "replace") for token in tokens)
        yield data.decode("utf-8", "replace")
        yield (self.pending + data).decode("utf-8", "replace")
        # A stray U+FFFD for the first bytes, and then the whole character.
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        yield "".join(decoder.decode(token) + REPLACEMENT * bool(decoder.getstate()[0]) for token in tokens)


def _collapse(text: str) -> str:
    """Servers differ in how many U+FFFD they write for the same bytes."""
    return _REPLACEMENTS.sub(REPLACEMENT, text)

"""Apply `think_tags` and `graphemes` to a flow of deltas."""

from collections import defaultdict
from collections.abc import Iterator

from wholestream._model.deltas import (
    CallNote,
    Delta,
    Finish,
    ReasoningDelta,
    RefusalDelta,
    TextDelta,
    ToolCallDelta,
    Translation,
)
from wholestream._text.graphemes import Graphemes
from wholestream._text.think_tags import ThinkTags

_AnyText = TextDelta | ReasoningDelta | RefusalDelta


class ByThinkTags:
    """Turns the text inside a leading think block into reasoning."""

    def __init__(self, *, implicit: bool) -> None:
        """With `implicit`, the prompt has opened the block."""
        self._choices: defaultdict[int, ThinkTags] = defaultdict(lambda: ThinkTags(implicit=implicit))

    def push(self, deltas: Translation, *, last: bool) -> Iterator[Delta | CallNote]:
        for delta in deltas:
            if isinstance(delta, TextDelta):
                yield from self._route(delta.choice, delta.text, last=False)
                continue
            if isinstance(delta, ReasoningDelta) and delta.choice not in self._choices:
                self._choices[delta.choice] = ThinkTags()  # the server sends reasoning apart, so its text is the answer
            if isinstance(delta, Finish):
                yield from self._route(delta.choice, "", last=True)
            yield delta
        if last:
            for choice in self._choices:
                yield from self._route(choice, "", last=True)

    def _route(self, choice: int, text: str, *, last: bool) -> Iterator[Delta]:
        for is_reasoning, piece in self._choices[choice].push(text, last=last):
            if piece:
                yield (ReasoningDelta if is_reasoning else TextDelta)(piece, choice)


class ByGraphemes:
    """Holds back each text's last grapheme until it is known to be whole."""

    def __init__(self) -> None:
        self._choices: defaultdict[int, dict[type[_AnyText], Graphemes]] = defaultdict(dict)

    def push(self, deltas: Translation, *, last: bool) -> Iterator[Delta | CallNote]:
        for delta in deltas:
            if isinstance(delta, _AnyText):
                kind = type(delta)
                held = self._choices[delta.choice]
                if kind not in held:  # the end of the reasoning must not come after the answer
                    yield from self._release(delta.choice)
                    held[kind] = Graphemes()
                if text := held[kind].push(delta.text, last=False):
                    yield kind(text, delta.choice)
                continue
            if isinstance(delta, Finish | ToolCallDelta):
                yield from self._release(delta.choice)
            yield delta
        if last:
            for choice in self._choices:
                yield from self._release(choice)

    def _release(self, choice: int) -> Iterator[Delta]:
        held = self._choices[choice]
        for kind, graphemes in held.items():
            if text := graphemes.push("", last=True):
                yield kind(text, choice)
        held.clear()

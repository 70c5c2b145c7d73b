"""Follow one choice's deltas, and tell whether it has written a call as text."""

from collections.abc import Callable

from wholestream._markup.finder import Finder, Leak
from wholestream._model import finish_reasons
from wholestream._model.deltas import Finish, ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta


class ChoiceFinder:
    """A finder for a choice's answer and one for its reasoning. Only the one that spoke last holds anything back."""

    def __init__(self, new_finder: Callable[[], Finder]) -> None:
        self._answer = new_finder()
        self._reasoning = new_finder()
        self._latest: Finder | None = None  # the last to take more than white space
        self._has_other_output = False  # a real call, or a refusal
        self._finish_reason = ""

    def add(self, delta: TextDelta | ReasoningDelta | RefusalDelta | ToolCallDelta | Finish) -> Finder | None:
        """Take a delta, and return the finder that has taken its text, if any has."""
        if isinstance(delta, TextDelta):
            self._add_text(delta.text, self._answer, other=self._reasoning)
            return self._answer
        if isinstance(delta, ReasoningDelta):
            self._add_text(delta.text, self._reasoning, other=self._answer)
            return self._reasoning
        if isinstance(delta, Finish):
            self._finish_reason = delta.reason
            return None
        self._has_other_output = True
        self._answer.let_go()
        self._reasoning.let_go()
        return None

    def flowing(self, finder: Finder) -> Finder | None:
        """The finder, if further text can go straight to it."""
        return finder if finder is self._latest else None

    def finish(self) -> Leak | None:
        """The markup that the choice ended with, or a leak without calls if markup elsewhere has named a tool."""
        leak = self._final_markup()
        if leak is not None or self._has_other_output:
            return leak
        # Reasoning may draft a call that the answer then does without.
        finder = self._reasoning if self._answer.is_blank else self._answer
        if finder.names_a_tool():
            return Leak()
        return None

    def _final_markup(self) -> Leak | None:
        if self._latest is None or self._is_only_a_draft():
            return None
        leak = self._latest.finish()
        if leak is None:
            return None
        # `tool_calls` is a normal reason too, since a server whose parser has failed may give it all the same.
        if finish_reasons.is_normal(self._finish_reason):
            return leak
        return Leak()

    def _add_text(self, text: str, finder: Finder, other: Finder) -> None:
        if not finder.passes(text):
            finder.add(text)
        if not text.isspace():
            self._latest = finder
            other.let_go()
        if self._has_other_output:
            finder.let_go()

    def _is_only_a_draft(self) -> bool:
        """Whether the choice ended in its reasoning, but has said something else as well."""
        if self._latest is not self._reasoning:
            return False
        return self._has_other_output or not self._answer.is_blank

"""Follow one choice's deltas, and tell whether markup is the last thing that it has said."""

from collections.abc import Callable

from wholestream._markup.finder import Finder, Leak
from wholestream._model import finish_reasons
from wholestream._model.deltas import Finish, ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta


class ChoiceFinder:
    """Has a finder for its answer and one for its reasoning. Only the one that spoke last holds anything back."""

    def __init__(self, new_finder: Callable[[], Finder]) -> None:
        self._answer, self._reasoning = new_finder(), new_finder()
        self._latest: Finder | None = None
        self._has_other_output = False  # a real call, or a refusal
        self._reason = ""

    def add(self, delta: TextDelta | ReasoningDelta | RefusalDelta | ToolCallDelta | Finish) -> Finder | None:
        """Returns the finder that has taken the delta's text, if any has."""
        if isinstance(delta, Finish):
            self._reason = delta.reason
            return None
        if isinstance(delta, RefusalDelta | ToolCallDelta):
            self._has_other_output = True
            self._answer.let_go()
            self._reasoning.let_go()
            return None
        is_answer = isinstance(delta, TextDelta)
        finder, other = (self._answer, self._reasoning) if is_answer else (self._reasoning, self._answer)
        if not finder.passes(delta.text):
            finder.add(delta.text)
        if not delta.text.isspace():
            self._latest = finder
            other.let_go()
        if self._has_other_output:
            finder.let_go()
        return finder

    def flowing(self, finder: Finder) -> Finder | None:
        """The finder, if further text can go straight to it."""
        return finder if finder is self._latest else None

    def finish(self) -> Leak | None:
        in_reasoning = self._latest is self._reasoning
        if in_reasoning and (self._has_other_output or not self._answer.is_blank):
            return None  # it was a draft
        leak = self._latest.finish() if self._latest else None
        # A server whose parser has failed may say `tool_calls` all the same.
        return leak if leak is None or finish_reasons.is_normal(self._reason) else Leak()

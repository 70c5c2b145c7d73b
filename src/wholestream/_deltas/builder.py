"""Join deltas into replies, in linear time."""

from collections import defaultdict
from collections.abc import Callable
from io import StringIO
from typing import Any

from wholestream._model.deltas import (
    Delta,
    Finish,
    ReasoningDelta,
    RefusalDelta,
    TextDelta,
    ToolCallDelta,
    Usage,
    VendorField,
)
from wholestream._model.reply import Reply, ToolCall

_STREAMED_DETAILS = ("text", "summary")


class _Call:
    """One tool call so far."""

    def __init__(self) -> None:
        self.id = ""
        self.name, self.arguments = StringIO(), StringIO()
        self.vendor: dict[str, Any] = {}

    def build(self) -> ToolCall:
        return ToolCall(self.id, self.name.getvalue(), self.arguments.getvalue(), _vendor=dict(self.vendor))


class _Choice:
    """One choice so far."""

    def __init__(self) -> None:
        self.texts = {kind: StringIO() for kind in (TextDelta, ReasoningDelta, RefusalDelta)}
        self.calls: defaultdict[int, _Call] = defaultdict(_Call)
        self.finish_reason: str | None = None
        self.vendor: dict[str, Any] = {}
        self.details: list[dict[str, Any]] = []

    def add_detail(self, detail: dict[str, Any]) -> None:
        """Providers stream one entry of `reasoning_details` in pieces, and want it back whole."""
        last = self.details[-1] if self.details else {}
        continues = any(isinstance(last.get(key), StringIO) for key in _STREAMED_DETAILS) and all(
            detail.get(key) in (None, last.get(key)) for key in ("type", "index", "id") if last.get(key) is not None
        )
        if not continues:
            self.details.append(last := {})
        for key, value in detail.items():
            if key in _STREAMED_DETAILS and isinstance(value, str):
                if not isinstance(last.get(key), StringIO):
                    last[key] = StringIO()
                last[key].write(value)
            elif value or key not in last:
                last[key] = value

    def build(self, usage: Usage | None, *, failed: bool) -> Reply:
        vendor = dict(self.vendor)
        if self.details:
            vendor["reasoning_details"] = [
                {key: value.getvalue() if isinstance(value, StringIO) else value for key, value in detail.items()}
                for detail in self.details
            ]
        text, reasoning, refusal = (text.getvalue() for text in self.texts.values())
        calls = [call.build() for call in self.calls.values()]
        cut = self.finish_reason == "length" or (failed and self.finish_reason in (None, "error"))
        return Reply(text, reasoning, refusal, calls, self.finish_reason, usage, _vendor=vendor, _cut=cut)


class Builder:
    """Takes deltas, and gives the replies so far."""

    def __init__(self) -> None:
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)
        self._usage: Usage | None = None
        self.failed = False
        self._choices[0] = _Choice()

    def writer_for(self, delta: TextDelta | ReasoningDelta | RefusalDelta | ToolCallDelta) -> Callable[[str], object]:
        """A function that adds more text to where this delta's went."""
        choice = self._choices[delta.choice]
        if isinstance(delta, ToolCallDelta):
            return choice.calls[delta.index].arguments.write
        return choice.texts[type(delta)].write

    def add(self, delta: Delta | VendorField) -> None:
        if isinstance(delta, Usage):
            self._usage = delta
            return
        choice = self._choices[delta.choice]
        if isinstance(delta, ReasoningDelta | TextDelta | RefusalDelta):
            choice.texts[type(delta)].write(delta.text)
        elif isinstance(delta, ToolCallDelta):
            call = choice.calls[delta.index]
            call.id = delta.id or call.id
            call.name.write(delta.name or "")
            call.arguments.write(delta.arguments)
        elif isinstance(delta, Finish):
            choice.finish_reason = delta.reason
        elif delta.key == "reasoning_details":
            choice.add_detail(delta.value)
        else:
            (choice if delta.call is None else choice.calls[delta.call]).vendor[delta.key] = delta.value

    def reply(self, choice: int = 0) -> Reply:
        return self._choices[choice].build(self._usage, failed=self.failed)

    def replies(self) -> list[Reply]:
        return [self.reply(choice) for choice in range(max(self._choices) + 1)]

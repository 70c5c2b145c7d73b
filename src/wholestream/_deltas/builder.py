"""Join deltas into replies, in linear time."""

from collections import defaultdict

import msgspec

from wholestream._apis.api import Api, Identity
from wholestream._apis.calls import CallRecord, Progress
from wholestream._model.deltas import (
    CallNote,
    Delta,
    Finish,
    ReasoningDelta,
    RefusalDelta,
    TextDelta,
    ToolCallDelta,
    Usage,
)
from wholestream._model.json import Json
from wholestream._model.limits import KeptText
from wholestream._model.reply import Reply, ToolCall
from wholestream._model.transcript import Excerpt
from wholestream._text.arguments import say_the_same

_PROGRESS = {"stopped": Progress.STOPPED, "finished": Progress.FINISHED, "cut": Progress.CUT}  # by a note


class _GrowingText:
    """A growing text. Reading it costs one copy, however many pieces it came in."""

    def __init__(self) -> None:
        self._joined = ""
        self._new: list[str] = []

    def add(self, text: str) -> None:
        self._new.append(text)

    def get(self) -> str:
        if self._new:
            self._joined = "".join([self._joined, *self._new])
            self._new.clear()
        return self._joined


class _CallBuilder:
    """One tool call so far."""

    def __init__(self) -> None:
        self.id = ""
        self.name = _GrowingText()
        self.type = "function"
        self.namespace: str | None = None
        self.fields: Json = {}
        self.record = CallRecord(KeptText.unlimited())

    @property
    def arguments(self) -> str:
        return self.record.arguments.get() or ""

    def add(self, delta: ToolCallDelta) -> None:
        self.id = delta.id or self.id
        self.name.add(delta.name or "")
        self.record.add(delta.arguments)

    def build(self, api: Api, *, is_complete: bool) -> ToolCall:
        name = self.name.get()
        native = api.call_of(dict(self.fields), name, self.arguments)
        return ToolCall(self.id, name, self.arguments, self.type, is_complete, self.namespace, native)


class _ChoiceBuilder:
    """One choice so far."""

    def __init__(self) -> None:
        self.texts: defaultdict[type, _GrowingText] = defaultdict(_GrowingText)
        self.finish_reason: str | None = None
        self._has_ended = False  # the stream has, without an error
        self._calls: defaultdict[int, _CallBuilder] = defaultdict(_CallBuilder)
        self._built: dict[int, ToolCall] = {}  # an app may ask for the reply at every delta
        self._changed: dict[int, _CallBuilder] = {}  # since they were built

    def call(self, index: int) -> _CallBuilder:
        """A call, to change it."""
        self._changed[index] = self._calls[index]
        return self._calls[index]

    def tool_calls(self, api: Api) -> list[ToolCall]:
        for index, call in self._changed.items():
            is_complete = call.record.is_complete(self.finish_reason or "", has_ended=self._has_ended)
            self._built[index] = call.build(api, is_complete=is_complete)
        self._changed = {}
        return list(self._built.values())

    def finish(self, reason: str) -> None:
        self.finish_reason = reason
        self._changed = dict(self._calls)

    def end(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._changed = dict(self._calls)

    def note(self, note: CallNote) -> None:
        call = self.call(note.index)
        match note.what:
            case "type":
                call.type = note.value
                call.record.takes_json = False
            case "namespace":
                call.namespace = note.value
            case "fields":
                call.fields |= note.value
            case "stopped" | "finished" | "cut":
                call.record.stop(_PROGRESS[note.what])
            case "stated":
                if not say_the_same(call.arguments, note.value):
                    call.record.stop(Progress.CUT)
            case "withdrawn":
                del self._calls[note.index], self._changed[note.index]
                self._built.pop(note.index, None)


class Builder(msgspec.Struct):
    """Takes deltas, and gives the replies so far. An app may never ask for them, so the deltas wait to be joined."""

    waiting: list[Delta | CallNote] = []  # append to this
    has_ended: bool = False  # without an error, though perhaps with no finish reason
    _choices: dict[int, _ChoiceBuilder] = {}
    _usage: Usage | None = None

    @property
    def choices(self) -> int:
        self.join()
        return max(self._choices, default=0) + 1

    def reply(self, index: int, api: Api, excerpt: Excerpt, identity: Identity) -> Reply:
        self.join()
        choice = self._choice(index)
        if self.has_ended:
            choice.end()
        text, reasoning, refusal = (choice.texts[kind].get() for kind in (TextDelta, ReasoningDelta, RefusalDelta))
        calls = choice.tool_calls(api)
        reason = choice.finish_reason
        origin = excerpt, index
        return Reply(text, reasoning, refusal, calls, reason, self._usage, identity.id, identity.model, origin)

    def join(self) -> None:
        waiting = self.waiting
        self.waiting = []
        for delta in waiting:
            self._add(delta)

    def _choice(self, index: int) -> _ChoiceBuilder:
        if index not in self._choices:
            self._choices[index] = _ChoiceBuilder()
        return self._choices[index]

    def _add(self, delta: Delta | CallNote) -> None:
        match delta:
            case TextDelta() | ReasoningDelta() | RefusalDelta():
                self._choice(delta.choice).texts[type(delta)].add(delta.text)
            case ToolCallDelta():
                self._choice(delta.choice).call(delta.index).add(delta)
            case CallNote():
                self._choice(delta.choice).note(delta)
            case Finish():
                self._choice(delta.choice).finish(delta.reason)
            case Usage():
                self._usage = delta

"""Join deltas into replies, in linear time, and decide which tool calls are complete."""

from collections import defaultdict

import msgspec

from wholestream._apis.api import Identity
from wholestream._apis.failures import FAILED_REASONS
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
from wholestream._model.reply import Reply
from wholestream._model.tool_call import ToolCall
from wholestream._model.transcript import Excerpt, NativeForm
from wholestream._text.arguments import is_json, say_the_same

_ENDS_WHOLE = ("stop", "tool_calls", "function_call", "eos", "end_turn")  # finish reasons
_ENDS_EARLY = ("length", "content_filter", "cancelled", "server_timeout", *FAILED_REASONS)


class _Text:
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


class _Call:
    """One tool call so far."""

    def __init__(self) -> None:
        self.id = ""
        self.name = _Text()
        self.type = "function"
        self.arguments = _Text()
        self.namespace: str | None = None
        self.fields: Json = {}
        self.complete = False
        self.is_cut = False  # the server has said that it never will be

    def add(self, delta: ToolCallDelta) -> None:
        self.id = delta.id or self.id
        self.name.add(delta.name or "")
        self.arguments.add(delta.arguments)
        self.complete &= not delta.arguments

    def stop(self) -> None:
        """The server has sent no more of it, but has not said why. Only whole arguments show that it is complete."""
        if not (self.complete or self.is_cut):
            self.complete = is_json(self.arguments.get())

    def build(self, form: NativeForm) -> ToolCall:
        name, arguments = self.name.get(), self.arguments.get()
        native = form.call_of(dict(self.fields), name, arguments)
        return ToolCall(self.id, name, arguments, self.type, self.complete, self.namespace, native)


class _Choice:
    """One choice so far."""

    def __init__(self) -> None:
        self.texts: defaultdict[type, _Text] = defaultdict(_Text)
        self.finish_reason: str | None = None
        self._calls: defaultdict[int, _Call] = defaultdict(_Call)
        self._built: dict[int, ToolCall] = {}  # an app may ask for the reply at every delta
        self._changed: dict[int, _Call] = {}  # since they were built

    def call(self, index: int) -> _Call:
        """A call, to change it."""
        call = self._changed[index] = self._calls[index]
        return call

    def tool_calls(self, form: NativeForm) -> list[ToolCall]:
        changed, self._changed = self._changed, {}
        for index, call in changed.items():
            self._built[index] = call.build(form)
        return list(self._built.values())

    def finish(self, reason: str) -> None:
        self.finish_reason = reason
        for call in map(self.call, self._calls):
            if reason in _ENDS_WHOLE:
                call.complete = not call.is_cut
            elif reason not in _ENDS_EARLY:
                call.stop()

    def end(self) -> None:
        for index, call in self._calls.items() if self.finish_reason not in _ENDS_EARLY else ():
            if not call.complete:
                self.call(index).stop()

    def note(self, note: CallNote) -> None:
        call = self.call(note.index)
        match note.what:
            case "type":
                call.type = note.value
            case "namespace":
                call.namespace = note.value
            case "fields":
                call.fields |= note.value
            case "stopped":
                call.stop()
            case "finished":
                call.complete = not call.is_cut
            case "stated" if say_the_same(call.arguments.get(), note.value):
                pass
            case "cut" | "stated":
                call.complete, call.is_cut = False, True
            case "withdrawn":
                del self._calls[note.index], self._changed[note.index]
                self._built.pop(note.index, None)


class Builder(msgspec.Struct):
    """Takes deltas, and gives the replies so far. An app may never ask for them, so the deltas wait to be joined."""

    waiting: list[Delta | CallNote] = []  # append to this
    has_ended: bool = False  # without an error, though perhaps with no finish reason
    _choices: dict[int, _Choice] = {}
    _usage: Usage | None = None

    @property
    def choices(self) -> int:
        self.join()
        return max(self._choices, default=0) + 1

    def reply(self, index: int, excerpt: Excerpt, identity: Identity) -> Reply:
        self.join()
        choice = self._choice(index)
        if self.has_ended:
            choice.end()
        text, reasoning, refusal = (choice.texts[kind].get() for kind in (TextDelta, ReasoningDelta, RefusalDelta))
        calls = choice.tool_calls(excerpt.form)
        reason, origin = choice.finish_reason, (excerpt, index)
        return Reply(text, reasoning, refusal, calls, reason, self._usage, identity.id, identity.model, origin)

    def join(self) -> None:
        waiting, self.waiting = self.waiting, []
        for delta in waiting:
            self._add(delta)

    def _choice(self, index: int) -> _Choice:
        if index not in self._choices:
            self._choices[index] = _Choice()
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

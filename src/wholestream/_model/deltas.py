"""The deltas: what the events of every API add to a reply, in one vocabulary."""

from typing import Any, Literal, final

import msgspec


class TextDelta(msgspec.Struct, frozen=True, gc=False):
    """A piece of the answer.

    Attributes:
        text: Never empty.
        choice: The choice that it belongs to.
    """

    text: str
    choice: int = 0


class ReasoningDelta(msgspec.Struct, frozen=True, gc=False):
    """A piece of the model's reasoning, with the fields of `TextDelta`."""

    text: str
    choice: int = 0


class RefusalDelta(msgspec.Struct, frozen=True, gc=False):
    """A piece of a refusal, with the fields of `TextDelta`."""

    text: str
    choice: int = 0


class ToolCallDelta(msgspec.Struct, frozen=True, gc=False):
    """A piece of a tool call.

    Attributes:
        index: Its call's position in the choice's `tool_calls`.
        id: Set on the call's first delta, then `None`.
        name: Set on the call's first delta, then `None`.
        arguments: A piece of the JSON text. It may be empty.
        choice: The choice that it belongs to.
    """

    index: int
    id: str | None = None
    name: str | None = None
    arguments: str = ""
    choice: int = 0


class Finish(msgspec.Struct, frozen=True, gc=False):
    """A choice has ended.

    Attributes:
        reason: `stop`, `length`, `tool_calls` or `content_filter` for every API, or else the server's own word.
        choice: The choice that has ended.
    """

    reason: str
    choice: int = 0


class Usage(msgspec.Struct, frozen=True):
    """Token counts: totals so far, as the server states them.

    Attributes:
        input_tokens: 0 until the server has said.
        output_tokens: 0 until the server has said.
        raw: The server's usage object. For Messages, those of its events so far, merged.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    raw: dict[str, Any] = {}


class RawEvent(msgspec.Struct, frozen=True):
    """One repaired event, ahead of its deltas. It comes only with `raw=True`.

    Attributes:
        data: The event's JSON.
    """

    data: dict[str, Any]


@final
class CallNote(msgspec.Struct, frozen=True):
    """What a translator knows about a tool call beyond its deltas. It goes to the reply, never to the app.

    Attributes:
        what: The kind of note.
            `type`, `namespace`: `value` is that attribute of the call.
            `fields`: `value` has fields for the call's native form.
            `stated`: `value` is the whole arguments. If they differ from the deltas, the arguments are not known.
            `finished`, `cut`: the server says so of the call.
            `stopped`: the server only sends no more of the call.
            `withdrawn`: the call leaves the reply, and the next one takes its index.
        index: The call's position in the choice's `tool_calls`.
        choice: The choice that the call belongs to.
    """

    what: Literal["type", "namespace", "fields", "stated", "stopped", "finished", "cut", "withdrawn"]
    index: int
    choice: int = 0
    value: Any = None


Delta = TextDelta | ReasoningDelta | RefusalDelta | ToolCallDelta | Finish | Usage
"""Whatever an iterator yields, unless `raw` or `restarts` asks for more."""

Translation = list[Delta | CallNote]  # what a translator makes of one event
TEXT_DELTAS: dict[str, type[TextDelta | ReasoningDelta | RefusalDelta]] = {
    "text": TextDelta,
    "reasoning": ReasoningDelta,
    "refusal": RefusalDelta,
}


class Counts(msgspec.Struct):
    """Turns an API's usage objects into `Usage`.

    A gateway may end with counts of zero, which erase nothing (the case `replies/usage-in-another-place.sse`).
    """

    _input_key: str
    _output_key: str
    _input: int = 0
    _output: int = 0

    def usage_of(self, raw: dict[str, Any]) -> Usage:
        input_tokens = raw.get(self._input_key)
        if input_tokens and type(input_tokens) is int:
            self._input = input_tokens
        output_tokens = raw.get(self._output_key)
        if output_tokens and type(output_tokens) is int:
            self._output = output_tokens
        return Usage(self._input, self._output, raw)

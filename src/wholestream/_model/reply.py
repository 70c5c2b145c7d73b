"""A reply, joined from its deltas."""

import json
from dataclasses import dataclass, field
from typing import Any

import msgspec

from wholestream._model.deltas import Usage
from wholestream._text.carry import well_formed


@dataclass(frozen=True)
class ToolCall:
    """A call that the model asks the app to make.

    Attributes:
        id: The server's id for it, or `""`.
        name: The tool's name.
        arguments: The JSON text, as the model wrote it.
    """

    id: str
    name: str
    arguments: str
    _vendor: dict[str, Any] = field(default_factory=dict, repr=False, compare=False, kw_only=True)

    def parse(self) -> Any:
        """The arguments, with every string well formed. Empty arguments are `{}`.

        Raises:
            ValueError: They are not complete JSON.
        """
        try:
            return _well_formed(json.loads(self.arguments.strip() or "{}", strict=False))
        except (ValueError, RecursionError) as error:
            raise _incomplete(self) from error


@dataclass(frozen=True)
class Reply:
    """One choice's deltas, joined.

    Attributes:
        text: The answer.
        reasoning: The model's reasoning.
        refusal: The model's refusal.
        tool_calls: In the order in which they began.
        finish_reason: As in `Finish`, or `None` if none came.
        usage: The last `Usage`, which covers every choice.
    """

    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str | None = None
    usage: Usage | None = None
    _vendor: dict[str, Any] = field(default_factory=dict, repr=False, compare=False, kw_only=True)
    _cut: bool = field(default=False, repr=False, compare=False, kw_only=True)

    def to_message(self) -> Any:
        """The assistant's message in chat form: a dict for the next request's `messages`.

        It keeps `extra_content` and `reasoning_details`, which some providers require back.
        It is typed `Any`, so that it fits the SDK's message type and a plain `dict` alike.

        Raises:
            ValueError: A tool call is incomplete. In a history, it would break every later request.
        """
        message = {"role": "assistant", "content": self.text or (None if self.tool_calls else ""), **self._vendor}
        if self.refusal:
            message["refusal"] = self.refusal
        if self.tool_calls:
            if self._cut and not self.tool_calls[-1].arguments.strip():
                raise _incomplete(self.tool_calls[-1])
            message["tool_calls"] = [_as_sent(call) for call in self.tool_calls]
        return _well_formed(message)


def _as_sent(call: ToolCall) -> dict[str, Any]:
    arguments = well_formed(call.arguments)
    try:
        msgspec.json.decode(arguments)
    except (msgspec.DecodeError, RecursionError):  # what a strict server would refuse
        arguments = json.dumps(call.parse(), ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}, **call._vendor}


def _well_formed(value: Any) -> Any:
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def _incomplete(call: ToolCall) -> ValueError:
    return ValueError(
        f"the arguments of tool call {call.name!r} (id {call.id!r}) are incomplete or invalid JSON; "
        "leave the call out of the history, or ask again"
    )

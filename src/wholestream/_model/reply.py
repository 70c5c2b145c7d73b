"""A reply, joined from its deltas."""

import json
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import Any

import jiter
import msgspec

from wholestream._model.deltas import Usage
from wholestream._model.json import Json, obj, objects
from wholestream._model.transcript import Excerpt
from wholestream._text.carry import well_formed

_CUSTOM_TYPES = ("custom", "custom_tool_call")


@dataclass(frozen=True)
class ToolCall:
    """A call that the app must run or approve.

    Attributes:
        id: The id by which the app answers it, or `""`.
        name: The tool's name. A call without one, such as a `shell_call`, has its type here.
        arguments: The JSON text, as the model wrote it. For a custom tool it is free text.
        type: `function`, or the API's word, such as `custom`, `shell_call` or `mcp_approval_request`.
        complete: Whether the server finished it. Run no call that is not complete.
    """

    id: str
    name: str
    arguments: str
    type: str = field(default="function", compare=False)
    complete: bool = field(default=True, compare=False)
    _vendor: dict[str, Any] = field(default_factory=dict, repr=False, compare=False, kw_only=True)

    def parse(self, partial: bool = False) -> Any:
        """The arguments, with every string well formed. A complete call without arguments gives `{}`.

        Args:
            partial: Give what has arrived so far, to show it. The last string or number may be cut short.

        Raises:
            ValueError: The arguments are not JSON, or the call is not complete and `partial` is false.
        """
        if not (self.complete or partial):
            raise _unfinished(self)
        try:
            return _parse(self.arguments if self.arguments.strip() else "{}", partial=partial)
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"the arguments of tool call {self.name!r} (id {self.id!r}) are incomplete or invalid JSON; "
                "leave the call out of the history, or ask again"
            ) from error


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
        id: The server's id for the response, or `None`.
        model: The model that the server names, or `None`.
    """

    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str | None = None
    usage: Usage | None = None
    id: str | None = field(default=None, compare=False)
    model: str | None = field(default=None, compare=False)
    # Its events and its choice. As an `InitVar`, this survives `replace` and stays out of `asdict`.
    _origin: InitVar[tuple[Excerpt, int] | None] = None

    def __post_init__(self, _origin: tuple[Excerpt, int] | None) -> None:
        vars(self)["_origin"] = _origin

    @cached_property
    def native(self) -> dict[str, Any]:
        """The whole response so far, with every choice, as its API would return it unstreamed."""
        origin = vars(self).get("_origin")
        return origin[0].reply() if origin else {}

    def parse(self, partial: bool = False) -> Any:
        """The JSON in the text, for structured output.

        Args:
            partial: Give what has arrived so far, which is `{}` at first.

        Raises:
            ValueError: The text is not JSON.
        """
        try:
            return _parse("{}" if partial and not self.text.strip() else self.text, partial=partial)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the reply's text is incomplete or invalid JSON: {error}") from error

    def to_history(self) -> list[Any]:
        """What to add to the next request's `messages` or `input`, in the form of the API that was read.

        It keeps all that the API wants back, such as signatures and encrypted reasoning.

        Raises:
            ValueError: A tool call is not complete, or its arguments are not JSON.
        """
        origin = vars(self).get("_origin")
        history: list[Json] | None = origin[0].history() if origin else None
        if history is None:
            return [self.to_message()]
        for call in self.tool_calls:
            _check(call)
        return list(_well_formed(history))

    def to_message(self) -> Any:
        """The assistant's message in chat form: a dict for the next request's `messages`.

        It keeps `extra_content` and `reasoning_details`, which some providers require back.
        It is typed `Any`, so that it fits the SDK's message type and a plain `dict` alike.

        Raises:
            ValueError: A tool call is incomplete, which would break every later request, or has no chat form.
        """
        message = {"role": "assistant", "content": self.text or (None if self.tool_calls else ""), **self._vendor()}
        if self.refusal:
            message["refusal"] = self.refusal
        if self.tool_calls:
            message["tool_calls"] = [_in_chat_form(call) for call in self.tool_calls]
        return _well_formed(message)

    def _vendor(self) -> Json:
        excerpt, index = vars(self).get("_origin") or (None, 0)
        if not excerpt or excerpt.form.history_of:
            return {}
        choice = next((choice for choice in objects(excerpt.reply().get("choices")) if choice["index"] == index), {})
        message = obj(choice.get("message"))
        return {key: message[key] for key in ("extra_content", "reasoning_details") if message.get(key)}


def _check(call: ToolCall) -> None:
    if not call.complete:
        raise _unfinished(call)
    if call.type == "function":
        call.parse()


def _in_chat_form(call: ToolCall) -> Json:
    if call.type != "function" and call.type not in _CUSTOM_TYPES:
        raise ValueError(f"tool call {call.id!r} is a {call.type}, which a chat message cannot hold; use to_history()")
    _check(call)
    arguments = well_formed(call.arguments)
    if call.type in _CUSTOM_TYPES:
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": arguments}, **call._vendor}
    try:
        msgspec.json.decode(arguments)
    except (msgspec.DecodeError, RecursionError):  # what a strict server would refuse
        arguments = json.dumps(call.parse(), ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}, **call._vendor}


def _parse(text: str, *, partial: bool) -> Any:
    if partial:
        try:
            return jiter.from_json(text.encode("utf-8", "replace"), partial_mode="trailing-strings")
        except ValueError:
            pass  # jiter is stricter than the parser below, which takes a raw line break in a string
    return _well_formed(json.loads(text, strict=False))


def _well_formed(value: Any) -> Any:
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def _unfinished(call: ToolCall) -> ValueError:
    return ValueError(
        f"tool call {call.name!r} (id {call.id!r}) is incomplete: the server has not finished it, so its arguments "
        "are not known; leave the call out of the history, or ask again"
    )

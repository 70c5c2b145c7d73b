"""A reply and its tool calls, joined from the deltas.

An error carries the reply so far, and a reply raises an error for a call that cannot be used. So those two errors are
here, and the others in `errors.py`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import Any

from wholestream._model.chat_form import as_input, own_message, plain_call, plain_message
from wholestream._model.deltas import Usage
from wholestream._model.json import Json, obj, objects
from wholestream._model.parsing import parse, parse_start, with_sound_strings
from wholestream._model.transcript import Excerpt

_FREE_TEXT_CALLS = ("custom", "custom_tool_call")  # the type in chat, and in Responses


class StreamError(Exception):
    """A stream failed.

    Attributes:
        reply: What the delta iterator had delivered for choice 0.
        body: The server's error object, or `None` if it sent none.
        retryable: Whether asking again may help: true for a cut, a stall, an overload, a rate limit or a 5xx.
            It is false for a call that a token limit or a filter has cut.
    """

    __module__ = "wholestream"  # as tracebacks show it

    body: dict[str, Any] | None = None
    retryable: bool = False

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.reply = Reply()


class BrokenCallError(StreamError, ValueError):
    """A tool call cannot be run or sent back: it is not complete, or its arguments are not JSON."""

    __module__ = "wholestream"

    retryable = True


@dataclass(frozen=True)
class ToolCall:
    """A call that the app must run or approve.

    Attributes:
        id: The id by which the app answers it, or `""`.
        name: The tool's name. A call without one, such as a `shell_call`, has its type here.
        arguments: The JSON text, as the model wrote it. For a custom tool it is free text.
        type: `function`, or the API's word, such as `custom`, `shell_call` or `mcp_approval_request`.
        complete: Whether the server finished it. Run no call that is not complete.
        namespace: The tool's namespace or toolset, or `None`. Two tools may have one name, and differ only in this.
        native: The call as its API gave it: a chat call, a Responses item, a Messages block or a Gemini part.
    """

    id: str
    name: str
    arguments: str
    type: str = field(default="function", compare=False)
    complete: bool = field(default=True, compare=False)
    namespace: str | None = field(default=None, compare=False)
    native: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def parse(self, partial: bool = False) -> Any:
        """The arguments, with every string well formed. A complete call without arguments gives `{}`.

        Args:
            partial: Give what has arrived so far, to show it. The last string or number may be cut short.

        Raises:
            BrokenCallError: The arguments are not JSON, or the call is not complete and `partial` is false.
        """
        if not self.complete and not partial:
            raise _unfinished(self)
        text = self.arguments if self.arguments.strip() else "{}"
        try:
            return parse_start(text) if partial else parse(text)
        except ValueError as error:
            if self.type in _FREE_TEXT_CALLS:
                raise BrokenCallError(
                    f"tool call {self.name!r} takes free text, not JSON; use its arguments"
                ) from error
            raise BrokenCallError(
                f"the arguments of tool call {self.name!r} (id {self.id!r}) are incomplete or invalid JSON; "
                "leave the call out of the history, or ask again"
            ) from error


def _check(call: ToolCall) -> None:
    """Raise for a call that is unfinished or not JSON, which would break every request that has it in its history."""
    if not call.complete:
        raise _unfinished(call)
    if call.type == "function":
        call.parse()


def _unfinished(call: ToolCall) -> BrokenCallError:
    return BrokenCallError(
        f"tool call {call.name!r} (id {call.id!r}) is incomplete: the server has not finished it, so its arguments "
        "are not known; leave the call out of the history, or ask again"
    )


def _chat_form_of(call: ToolCall) -> Json:
    is_custom = call.type in _FREE_TEXT_CALLS
    if call.type != "function" and not is_custom:
        error = BrokenCallError(
            f"tool call {call.id!r} is a {call.type}, which a chat message cannot hold; use to_history()"
        )
        error.retryable = False
        raise error
    _check(call)
    return plain_call(call.id, call.name, call.arguments, call.native, is_custom=is_custom)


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
        vars(self)["_origin"] = _origin  # the class is frozen

    @cached_property
    def native(self) -> dict[str, Any]:
        """The whole response so far, with every choice, as its API would return it unstreamed."""
        return self._excerpt.reply() if self._excerpt else {}

    def parse(self, partial: bool = False) -> Any:
        """The JSON in the text, for structured output. It leaves out the `commentary` messages of Responses.

        Args:
            partial: Give what has arrived so far, which is `{}` at first.

        Raises:
            ValueError: The text is not JSON.
        """
        text = self._final_answer()
        if partial and not text.strip():
            return {}
        try:
            return parse_start(text) if partial else parse(text)
        except ValueError as error:
            raise ValueError(f"the reply's text is incomplete or invalid JSON: {error}") from error

    def to_history(self, reasoning: bool | None = None) -> list[Any]:
        """What to add to the next request's `messages` or `input`, in the form of the API that was read.

        It keeps all that the API wants back, such as signatures and encrypted reasoning.

        Args:
            reasoning: For chat. By default, signed reasoning goes back, and plain reasoning if the reply has a call.
                With `True` all of it does, and with `False` none.

        Raises:
            BrokenCallError: A tool call is not complete, or its arguments are not JSON.
        """
        with self._blamed():
            history = self._history(reasoning)
            for call in self.tool_calls:
                _check(call)
        history = list(with_sound_strings(history))
        if self._excerpt is None:
            return history
        return self._excerpt.api.as_sent(history)

    def to_message(self) -> Any:
        """The assistant's message in chat form: a dict for the next request's `messages`.

        It keeps `extra_content` and `reasoning_details`, which some providers require back.

        It is typed `Any`, so that it fits the SDK's message type and a plain `dict` alike.

        Raises:
            BrokenCallError: A tool call is incomplete, which would break every later request, or has no chat form.
        """
        with self._blamed():
            sent = obj(self._chat_choice().get("message"))
            return with_sound_strings(self._plain_message(sent))

    @property
    def _excerpt(self) -> Excerpt | None:
        """The events that this reply was read from. One that the app has made itself has none."""
        origin: tuple[Excerpt, int] | None = vars(self).get("_origin")
        if origin is None:
            return None
        excerpt, _ = origin
        return excerpt

    def _final_answer(self) -> str:
        if self._excerpt is not None:
            answer = self._excerpt.final_answer()
            if answer is not None:
                return answer
        return self.text

    def _history(self, reasoning: bool | None) -> list[Json]:
        """The history in the API's own form if it has one, and otherwise in chat form."""
        if self._excerpt is not None:
            history = self._excerpt.history()
            if history is not None:
                return history
        return self._chat_history(reasoning)

    def _chat_history(self, reasoning: bool | None) -> list[Json]:
        choice = self._chat_choice()
        if "messages" in choice:
            return [as_input(message) for message in objects(choice["messages"])]
        sent = obj(choice.get("message"))
        native_calls = [call.native for call in self.tool_calls]
        return [own_message(self._plain_message(sent), native_calls, sent, self.reasoning, reasoning)]

    def _plain_message(self, sent: Json) -> Json:
        calls = [_chat_form_of(call) for call in self.tool_calls]
        return plain_message(self.text, self.refusal, calls, sent)

    def _chat_choice(self) -> Json:
        """This choice as the server sent it, if the reply was read from chat."""
        if self._excerpt is None or self._excerpt.api.history_of:
            return {}
        _, index = vars(self)["_origin"]
        return self._excerpt.chat_choice(index)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        """Attach this reply to a `BrokenCallError` that is raised inside."""
        try:
            yield
        except BrokenCallError as error:
            error.reply = self
            raise

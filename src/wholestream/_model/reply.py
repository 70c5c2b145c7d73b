"""A reply, joined from its deltas."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import Any

from wholestream._model.chat_form import as_input, own_message, plain_message
from wholestream._model.deltas import Usage
from wholestream._model.errors import BrokenCallError
from wholestream._model.json import Json, obj, objects
from wholestream._model.parsing import parse, parse_start, with_sound_strings
from wholestream._model.tool_call import ToolCall, check
from wholestream._model.transcript import Excerpt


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
        return self._excerpt.reply() if self._excerpt else {}

    def parse(self, partial: bool = False) -> Any:
        """The JSON in the text, for structured output. It leaves out the `commentary` messages of Responses.

        Args:
            partial: Give what has arrived so far, which is `{}` at first.

        Raises:
            ValueError: The text is not JSON.
        """
        answer = self._excerpt.final_answer() if self._excerpt else None
        text = self.text if answer is None else answer
        try:
            return parse_start(text if text.strip() else "{}") if partial else parse(text)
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
            history = self._excerpt.history() if self._excerpt else None
            if history is None:
                history = self._chat_history(reasoning)
            for call in self.tool_calls:
                check(call)
        history = list(with_sound_strings(history))
        return self._excerpt.api.as_sent(history) if self._excerpt else history

    def to_message(self) -> Any:
        """The assistant's message in chat form: a dict for the next request's `messages`.

        It keeps `extra_content` and `reasoning_details`, which some providers require back.

        It is typed `Any`, so that it fits the SDK's message type and a plain `dict` alike.

        Raises:
            BrokenCallError: A tool call is incomplete, which would break every later request, or has no chat form.
        """
        with self._blamed():
            sent = obj(self._chat_choice().get("message"))
            return with_sound_strings(plain_message(self.text, self.refusal, self.tool_calls, sent))

    @property
    def _excerpt(self) -> Excerpt | None:
        origin: tuple[Excerpt, int] | None = vars(self).get("_origin")
        return origin[0] if origin else None

    def _chat_history(self, reasoning: bool | None) -> list[Json]:
        choice = self._chat_choice()
        if "messages" in choice:
            return [as_input(message) for message in objects(choice["messages"])]
        sent = obj(choice.get("message"))
        plain = plain_message(self.text, self.refusal, self.tool_calls, sent)
        return [own_message(plain, self.tool_calls, sent, self.reasoning, reasoning)]

    def _chat_choice(self) -> Json:
        """This choice as the server sent it, if the reply was read from chat."""
        if not self._excerpt or self._excerpt.api.history_of:
            return {}
        _, index = vars(self)["_origin"]
        return self._excerpt.chat_choice(index)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except BrokenCallError as error:
            error.reply = self
            raise

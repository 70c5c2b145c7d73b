"""A call that the app must run or approve."""

from dataclasses import dataclass, field
from typing import Any

from wholestream._model.errors import BrokenCallError
from wholestream._model.parsing import parse, parse_start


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
        if not (self.complete or partial):
            raise _unfinished(self)
        try:
            return (parse_start if partial else parse)(self.arguments if self.arguments.strip() else "{}")
        except ValueError as error:
            if self.type in ("custom", "custom_tool_call"):
                raise BrokenCallError(
                    f"tool call {self.name!r} takes free text, not JSON; use its arguments"
                ) from error
            raise BrokenCallError(
                f"the arguments of tool call {self.name!r} (id {self.id!r}) are incomplete or invalid JSON; "
                "leave the call out of the history, or ask again"
            ) from error


def check(call: ToolCall) -> None:
    """One call that is unfinished, or not JSON, breaks every later request that has it in its history."""
    if not call.complete:
        raise _unfinished(call)
    if call.type == "function":
        call.parse()


def _unfinished(call: ToolCall) -> BrokenCallError:
    return BrokenCallError(
        f"tool call {call.name!r} (id {call.id!r}) is incomplete: the server has not finished it, so its arguments "
        "are not known; leave the call out of the history, or ask again"
    )

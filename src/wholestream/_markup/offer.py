"""What a request allows: which tools it offers, and which markup it holds itself.

Chat, Messages and Ollama spell these so much alike that one reader does for all.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from wholestream._markup.foreign import ForeignText
from wholestream._markup.schema import Schema
from wholestream._markup.written import WrittenCall
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.request import Request

MOST_CALLS = 256  # each is looked for in the whole request
DEEPEST = 100  # levels in a call's arguments; how many Python can write depends on its version and on the caller

_APPS_OWN_ROLES = ("system", "developer", "assistant")
_CHOICES_OF_ANY_TOOL = (None, "auto", "required", "any")


class AllowedCall(NamedTuple):
    """A call that the request allows."""

    name: str
    arguments: Json
    id: str  # the model's own, if it has given one that the conversation does not have yet


class Offer:
    """Judges calls by a request. Each part of the request is read only when some markup needs it."""

    def __init__(self, request: Request) -> None:
        self._request = request

    @property
    def has_tools(self) -> bool:
        return "tools" in self._request and "messages" in self._request

    @property
    def turn(self) -> int:
        """How many messages the conversation has so far."""
        return len(objects(self._request.get("messages")))

    def allows(self, name: str, earlier_calls: int) -> bool:
        """Whether the model may call this tool, after so many other calls."""
        return name in self._schemas and earlier_calls < self._most_calls

    def declares(self, name: str) -> bool:
        """Whether the request has a tool of this name, in any API, whether or not the model may call it."""
        return name in self._names

    def could_mean(self, name: str) -> bool:
        """Whether JSON with this name and no markup is a call, and not the answer. Without a request, it may be."""
        if not self._request:
            return True
        return not self._asks_for_json and name in self._names

    def call_of(self, written: WrittenCall) -> AllowedCall | None:
        """The call to run, or `None` if its arguments do not fit its tool, or the model may only have copied it."""
        arguments = self._typed_arguments(written)
        if arguments is None or _depth_of(arguments) > DEEPEST:
            return None
        if self._foreign.holds(written, arguments):
            return None
        if written.id in self._strings:
            return AllowedCall(written.name, arguments, id="")
        return AllowedCall(written.name, arguments, written.id)

    def _typed_arguments(self, written: WrittenCall) -> Json | None:
        try:
            arguments = Schema(self._schemas[written.name]).typed(written.arguments)
            json.dumps(arguments, allow_nan=False)  # they must go out as strict JSON
        except (RecursionError, ValueError):
            return None
        return arguments

    @property
    def _most_calls(self) -> int:
        if self._request.get("parallel_tool_calls") is False:
            return 1
        if obj(self._request.get("tool_choice")).get("disable_parallel_tool_use"):
            return 1
        return MOST_CALLS

    @property
    def _asks_for_json(self) -> bool:
        request = self._request
        if request.get("format") or request.get("output_format"):
            return True
        if obj(request.get("output_config")).get("format"):
            return True
        return bool(obj(request.get("response_format")).get("type", "text") != "text")

    @cached_property
    def _names(self) -> set[str]:
        """The names of all tools, whatever `tool_choice` says."""
        return set(_names_in([self._request.get(field) for field in ("tools", "toolConfig", "functions")]))

    @cached_property
    def _schemas(self) -> dict[str, Json]:
        """The schemas of the functions that `tool_choice` allows, by name."""
        schemas = _schemas_of(objects(self._request.get("tools")))
        choice = self._request.get("tool_choice")
        kind = obj(choice).get("type")
        if not kind:  # chat has the bare word, where Messages has an object
            kind = choice
        if kind in _CHOICES_OF_ANY_TOOL:
            return schemas
        return {name: schemas[name] for name in _names_in(choice) if name in schemas}

    @cached_property
    def _foreign(self) -> ForeignText:
        """What users and tools have said. A call that stands there may have been planted."""
        contents = []
        for message in objects(self._request.get("messages")):
            if message.get("role") not in _APPS_OWN_ROLES:
                contents.append(message.get("content"))
        return ForeignText(contents, self._typed_arguments)

    @cached_property
    def _strings(self) -> set[str]:
        """Every string in the conversation, and so every id that is taken."""
        return set(_strings_in(self._request.get("messages")))


def _schemas_of(tools: list[Json]) -> dict[str, Json]:
    """The schemas of the functions, by name. A tool of another kind has no schema to go by."""
    schemas = {}
    for tool in tools:
        function = obj(tool.get("function"))
        if function:
            schemas[string(function.get("name"))] = obj(function.get("parameters"))
        elif "input_schema" in tool:
            schemas[string(tool.get("name"))] = obj(tool["input_schema"])
    return schemas


def _names_in(value: Any) -> Iterator[str]:
    """The names of the tools, however deep an API puts them."""
    name = string(obj(value).get("name"))
    if name:
        yield name
        return
    for inner in _values_in(value):
        yield from _names_in(inner)


def _strings_in(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if type(value) is str:
            yield value
        else:
            waiting += _values_in(value)


def _depth_of(arguments: Json) -> int:
    depth = 0
    level: list[Any] = [arguments]
    while level:
        depth += 1
        next_level: list[Any] = []
        for holder in level:
            next_level.extend(value for value in _values_in(holder) if type(value) in (dict, list))
        level = next_level
    return depth


def _values_in(holder: Any) -> Iterable[Any]:
    """The values in an object or a list. Anything else holds none."""
    if type(holder) is dict:
        return holder.values()
    if type(holder) is list:
        return holder
    return ()

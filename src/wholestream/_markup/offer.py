"""What a request allows: which tools it offers, and which markup it holds itself.

Chat, Messages and Ollama spell these so much alike that one reader does for all.
"""

import html
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from wholestream._markup.schema import Schema
from wholestream._markup.written import WrittenCall
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.request import Request

MOST_CALLS = 256  # each is looked for in the whole request
DEEPEST = 100  # levels in a call's arguments; how many Python can write depends on its version and on the caller

_APPS_OWN_ROLES = ("system", "developer", "assistant")
_ESCAPE = re.compile(r"\\+(?:u(?P<code>[0-9a-fA-F]{4})|[nrt])?")
_PUNCTUATION = re.compile(r"\W+")


class AllowedCall(NamedTuple):
    """A call that the request allows."""

    name: str
    arguments: Json
    id: str  # the model's own, if it has given one that the conversation does not have yet


class Offer:
    """Reads each part of the request only when markup needs it."""

    def __init__(self, request: Request) -> None:
        self._request = request

    @property
    def has_tools(self) -> bool:
        return "tools" in self._request and "messages" in self._request

    def allows(self, name: str, earlier_calls: int) -> bool:
        choice = obj(self._request.get("tool_choice"))
        only_one = self._request.get("parallel_tool_calls") is False or choice.get("disable_parallel_tool_use")
        return name in self._schemas and earlier_calls < (1 if only_one else MOST_CALLS)

    def could_mean(self, name: str) -> bool:
        """Whether JSON with this name and no markup is a call, and not the answer. Without a request, it may be."""
        if not self._request:
            return True
        formats = [self._request.get(key) for key in ("format", "output_format")]
        formats.append(obj(self._request.get("output_config")).get("format"))
        asks_for_json = any(formats) or obj(self._request.get("response_format")).get("type", "text") != "text"
        return not asks_for_json and name in self._names

    def call_of(self, written: WrittenCall) -> AllowedCall | None:
        """`None` if its arguments do not fit its tool, or if the model may only have copied it."""
        try:
            arguments = Schema(self._schemas[written.name]).typed(written.arguments)
            json.dumps(arguments, allow_nan=False)
        except (RecursionError, ValueError):
            return None
        if arguments is None or _depth_of(arguments) > DEEPEST:
            return None
        if _letters_of(written.source) in self._foreign_letters:
            return None
        return AllowedCall(written.name, arguments, "" if written.id in self._strings else written.id)

    @property
    def turn(self) -> int:
        return len(objects(self._request.get("messages")))

    @cached_property
    def _names(self) -> set[str]:
        return set(_names_in([self._request.get("tools"), self._request.get("toolConfig")]))

    @cached_property
    def _schemas(self) -> dict[str, Json]:
        """Of the functions that `tool_choice` allows. A tool of another kind has no schema to go by."""
        schemas = {}
        for tool in objects(self._request.get("tools")):
            if function := obj(tool.get("function")):
                schemas[string(function.get("name"))] = obj(function.get("parameters"))
            elif "input_schema" in tool:
                schemas[string(tool.get("name"))] = obj(tool["input_schema"])
        choice = self._request.get("tool_choice")
        if (obj(choice).get("type") or choice) in (None, "auto", "required", "any"):
            return schemas
        return {name: schemas[name] for name in _names_in(choice) if name in schemas}

    @cached_property
    def _foreign_letters(self) -> str:
        """Of what users and tools have said."""
        messages = objects(self._request.get("messages"))
        foreign = [message.get("content") for message in messages if message.get("role") not in _APPS_OWN_ROLES]
        return " ".join(map(_letters_of, _strings_in(foreign)))

    @cached_property
    def _strings(self) -> set[str]:
        return set(_strings_in(self._request.get("messages")))


def _names_in(value: Any) -> Iterator[str]:
    """The names of the tools, however deep an API puts them."""
    if name := string(obj(value).get("name")):
        yield name
    else:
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
    depth, level = 0, list[Any]([arguments])
    while level:
        depth += 1
        level = [value for holder in level for value in _values_in(holder) if type(value) in (dict, list)]
    return depth


def _values_in(holder: Any) -> Iterable[Any]:
    """Those of an object or a list. Anything else holds none."""
    if type(holder) is dict:
        return holder.values()
    return holder if type(holder) is list else ()


def _letters_of(text: str) -> str:
    """A copy is still one if it is laid out anew, or if a tool's result has it inside a JSON string or a web page."""
    unescaped = _ESCAPE.sub(lambda escape: chr(int(escape["code"], 16)) if escape["code"] else "", text)
    return _PUNCTUATION.sub("", html.unescape(unescaped))

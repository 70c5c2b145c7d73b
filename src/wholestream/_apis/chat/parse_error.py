"""Save a chat reply that llama.cpp fails over one invalid byte, and quotes in its error."""

import hashlib
import re

from wholestream._model import payload
from wholestream._model.json import Json, obj, string, write
from wholestream._text.carry import REPLACEMENT
from wholestream._text.think_tags import CLOSE, OPEN

PARSE_ERROR = "Failed to parse input"

_QUOTE = re.compile(rf"{PARSE_ERROR} at pos \d+: (.*)", re.DOTALL)
_TAG = re.compile(r"<[^\s\d<>=][^<>]*>|<[|/]|<\w+\Z|\[[A-Z_]{4,}\]")


class _Prefix:
    """A text so far. Its digest can say whether another text starts with it, in constant memory."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self._length = 0

    def add(self, text: str) -> None:
        self._digest.update(text.encode("utf-8", "surrogatepass"))
        self._length += len(text)

    def rest_of(self, *texts: str) -> str | None:
        for text in texts:
            if hashlib.sha256(text[: self._length].encode("utf-8", "surrogatepass")).digest() == self._digest.digest():
                return text[self._length :]
        return None


class Prefixes:
    """What a stream has delivered, so that the rest can be taken from the quote."""

    def __init__(self) -> None:
        self._reasoning, self._content = _Prefix(), _Prefix()
        self._only_text = True

    def add(self, delta: Json) -> None:
        self._reasoning.add(string(delta.get("reasoning_content")))
        self._content.add(string(delta.get("content")))
        self._only_text &= not (delta.get("tool_calls") or delta.get("reasoning") or delta.get("refusal"))

    def rest(self, message: str) -> Json | None:
        """The delta that completes the reply, or `None` if the error must stand."""
        found = _QUOTE.search(message)  # a gateway may put its own words first
        if not found or REPLACEMENT not in found[1] or not self._only_text:
            return None
        quote = answer = found[1]
        thought = ""
        if quote.startswith(OPEN) and CLOSE in quote:
            thought, _, answer = quote.removeprefix(OPEN).partition(CLOSE)
        if _TAG.search(thought) or _TAG.search(answer):
            return None

        # The server leaves out the white space after each of the two tags.
        reasoning = self._reasoning.rest_of(thought.lstrip(), thought)
        content = self._content.rest_of(answer.lstrip() if thought else answer, answer)
        if content is None and self._reasoning.rest_of("") is not None:  # the tags were sent as content
            reasoning, content = "", self._content.rest_of(quote)
        if reasoning is None or content is None:
            return None
        return {"content": content} | ({"reasoning_content": reasoning} if reasoning else {})


def saved_reply(error_body: bytes, model: str) -> bytes | None:
    """The unstreamed reply that an error response quotes."""
    error = obj(payload.first_object(error_body).get("error"))
    rest = Prefixes().rest(string(error.get("message")))
    if rest is None:
        return None
    choice = {"index": 0, "message": {"role": "assistant", **rest}, "finish_reason": "stop"}
    reply = {"id": "", "object": "chat.completion", "created": 0, "model": model, "choices": [choice]}
    return write(reply).encode("utf-8", "backslashreplace")

"""Save a chat reply that llama.cpp fails over one invalid byte, and quotes in its error."""

import hashlib
import re

from wholestream._model import payload
from wholestream._model.json import Json, obj, string, write
from wholestream._text.carry import REPLACEMENT
from wholestream._text.think_tags import CLOSE, OPEN

PARSE_ERROR = "Failed to parse input"

_QUOTE = re.compile(rf"{PARSE_ERROR} at pos \d+: (.*)", re.DOTALL)
# What may be markup, such as a tool call's. The server would have parsed that, so the quote is not the reply.
_TAG = re.compile(r"<[^\s\d<>=][^<>]*>|<[|/]|<\w+\Z|\[[A-Z_]{4,}\]")


class _PrefixDigest:
    """A text so far. Its digest can say whether another text starts with it, in constant memory."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self._length = 0

    def add(self, text: str) -> None:
        self._digest.update(text.encode("utf-8", "surrogatepass"))
        self._length += len(text)

    def rest_of(self, *texts: str) -> str | None:
        """What follows the prefix in the first of these texts that starts with it."""
        for text in texts:
            start = text[: self._length].encode("utf-8", "surrogatepass")
            if hashlib.sha256(start).digest() == self._digest.digest():
                return text[self._length :]
        return None


class DeliveredPrefixes:
    """What a stream has delivered, so that the rest can be taken from the quote."""

    def __init__(self) -> None:
        self._reasoning = _PrefixDigest()
        self._content = _PrefixDigest()
        self._only_text = True

    def add(self, delta: Json) -> None:
        self._reasoning.add(string(delta.get("reasoning_content")))
        self._content.add(string(delta.get("content")))
        if delta.get("tool_calls") or delta.get("reasoning") or delta.get("refusal"):
            self._only_text = False

    def rest(self, message: str) -> Json | None:
        """The delta that completes the reply, or `None` if the error must stand."""
        # A gateway may put its own words first: `test_parse_error_works_behind_a_gateway_that_prefixes_the_message`.
        found = _QUOTE.search(message)
        if not found or not self._only_text:
            return None
        quote = found[1]
        if REPLACEMENT not in quote:  # something other than an invalid byte has failed
            return None
        thought, answer = _split_thought(quote)
        if _TAG.search(thought) or _TAG.search(answer):
            return None

        # The server leaves out the white space after each of the two tags.
        reasoning = self._reasoning.rest_of(thought.lstrip(), thought)
        trimmed_answer = answer.lstrip() if thought else answer
        content = self._content.rest_of(trimmed_answer, answer)
        has_sent_reasoning = self._reasoning.rest_of("") is None
        if content is None and not has_sent_reasoning:  # the tags were sent as content
            reasoning = ""
            content = self._content.rest_of(quote)
        if reasoning is None or content is None:
            return None

        delta = {"content": content}
        if reasoning:
            delta["reasoning_content"] = reasoning
        return delta


def _split_thought(quote: str) -> tuple[str, str]:
    """The text between the think tags at the start of a quote, and the answer that follows."""
    if not quote.startswith(OPEN) or CLOSE not in quote:
        return "", quote
    thought, _, answer = quote.removeprefix(OPEN).partition(CLOSE)
    return thought, answer


def saved_reply(error_body: bytes, model: str) -> bytes | None:
    """The unstreamed reply that an error response quotes."""
    error = obj(payload.first_object(error_body).get("error"))
    rest = DeliveredPrefixes().rest(string(error.get("message")))
    if rest is None:
        return None
    choice = {"index": 0, "message": {"role": "assistant", **rest}, "finish_reason": "stop"}
    reply = {"id": "", "object": "chat.completion", "created": 0, "model": model, "choices": [choice]}
    return write(reply).encode("utf-8", "backslashreplace")

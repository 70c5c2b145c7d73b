"""How a Messages reply is resumed."""

from typing import Any

from wholestream._apis.messages.events import PROMPT_TOKENS, index_of, slots_of
from wholestream._apis.resume_rules import Part, PrefillRules, ResumeRules, whole_part
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.request import Request

_RUN_BY_THE_APP = ("custom", "bash", "text_editor", "computer", "memory")  # how the types of such tools start


class MessagesResumeRules(ResumeRules):
    """The start and the stop of each block are parts too, so a later attempt must have the same blocks."""

    def parts(self, event: Json) -> list[Part]:
        kind, delta, block = event.get("type"), obj(event.get("delta")), obj(event.get("content_block"))
        texts = [
            Part(
                "answer" if slot.kind == "text" else "text", 0, slot.name, slot.holder[slot.key], slot.holder, slot.key
            )
            for slot in slots_of(event)
            if slot.holder[slot.key] and slot.kind != "arguments"
        ]
        if kind == "content_block_start" and block.get("type") in ("text", "thinking"):
            return [whole_part("opening", 0, {}, "start", [index_of(event), block["type"]]), *texts]
        if kind == "content_block_start":
            return [whole_part("call" if block.get("type") == "tool_use" else "other", 0, event, "content_block")]
        if kind == "content_block_delta":
            says_nothing = not any(value for key, value in delta.items() if key != "type")
            return texts if texts or says_nothing else [whole_part("other", 0, event, "delta")]
        if kind == "content_block_stop":
            return [whole_part("other", 0, event, "index")]
        if kind == "message_stop" or (kind == "message_delta" and delta.get("stop_reason")):
            return [whole_part("finish", 0, event, "type")]
        if kind == "message_start" and obj(event.get("message")).get("content"):
            return [whole_part("call", 0, event, "message")]
        return []

    def runs_tools(self, request: Request) -> bool:
        """A block in the conversation may add a tool. One that only refers to a tool in `tools` adds nothing."""
        blocks = [block for message in objects(request.get("messages")) for block in objects(message.get("content"))]
        added = [obj(block.get("tool")) for block in blocks if block.get("type") == "tool_addition"]
        new = [obj(tool.get("definition")) or tool for tool in added if tool.get("type") != "tool_reference"]
        kinds = [string(tool.get("type")) or "custom" for tool in objects(request.get("tools")) + new]
        return any(not kind.startswith(_RUN_BY_THE_APP) for kind in kinds)

    def shows_tool(self, event: Json) -> bool:
        blocks = [obj(event.get("content_block")), *objects(obj(event.get("message")).get("content"))]
        return any(string(block.get("type")).endswith(("_tool_use", "_tool_result")) for block in blocks)


class MessagesPrefillRules(PrefillRules):
    """The text goes in a last message from the assistant."""

    def allows(self, request: Request) -> bool:
        messages = objects(request.get("messages"))
        is_structured = request.get("output_format") or obj(request.get("output_config")).get("format")
        is_free = obj(request.get("tool_choice")).get("type") in (None, "auto", "none")
        return is_free and not is_structured and bool(messages) and messages[-1].get("role") != "assistant"

    def probe(self) -> Json:
        return {"messages": [{"role": "user", "content": "Hi"}]}

    def continuing(self, request: Json, text: str) -> Json:
        return request | {"messages": [*request["messages"], {"role": "assistant", "content": text}]}

    def read_probe(self, reply: Json) -> tuple[Any, str]:
        counts = [count for key in PROMPT_TOKENS if type(count := obj(reply.get("usage")).get(key)) is int]
        text = "".join(string(block.get("text")) for block in objects(reply.get("content")))
        return sum(counts) if counts else None, text

    def count_as_output(self, event: Json, tokens: int) -> None:
        usage = obj(event.get("usage"))
        if type(usage.get("output_tokens")) is int:
            usage["output_tokens"] += tokens
            for key in PROMPT_TOKENS:  # the app has those of its own prompt, from the first `message_start`
                usage.pop(key, None)

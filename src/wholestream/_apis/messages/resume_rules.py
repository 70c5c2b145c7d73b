"""How a Messages reply is resumed."""

from typing import Any

from wholestream._apis.messages.events import PROMPT_TOKENS, index_of, slots_of
from wholestream._apis.resume_rules import Part, PartKind, PrefillRules, ResumeRules, whole_part
from wholestream._model.json import Json, obj, objects, string
from wholestream._model.request import Request

# How the types of such tools start.
_RUN_BY_THE_APP = ("custom", "bash", "text_editor", "computer", "memory", "browser_toolset", "wait_")


class MessagesResumeRules(ResumeRules):
    """The start and the stop of each block are parts too, so a later attempt must have the same blocks."""

    def parts(self, event: Json) -> list[Part]:
        kind = event.get("type")
        if kind == "content_block_delta":
            return _parts_of_delta(event)
        if kind == "content_block_start":
            return _parts_of_start(event)
        if kind == "content_block_stop":
            return [whole_part("other", 0, event, "index")]
        has_stop_reason = kind == "message_delta" and obj(event.get("delta")).get("stop_reason")
        if has_stop_reason or kind == "message_stop":
            return [whole_part("finish", 0, event, "type")]
        if kind == "message_start" and obj(event.get("message")).get("content"):
            return [whole_part("call", 0, event, "message")]
        return []

    def runs_tools(self, request: Request) -> bool:
        for tool in objects(request.get("tools")) + _added_tools(request):
            kind = string(tool.get("type")) or "custom"
            if not kind.startswith(_RUN_BY_THE_APP):
                return True
        return False

    def shows_tool(self, event: Json) -> bool:
        blocks = [obj(event.get("content_block")), *objects(obj(event.get("message")).get("content"))]
        return any(string(block.get("type")).endswith(("_tool_use", "_tool_result")) for block in blocks)

    def signs_of_life(self, first: Json, opening: Json | None) -> list[Json]:
        """The SDK skips a `ping`, and its helper raises on anything before `message_start`."""
        if opening:
            return [{"type": "message_delta", "delta": {"stop_reason": None}, "usage": {"output_tokens": 0}}]
        is_empty_start = first.get("type") == "message_start" and not obj(first.get("message")).get("content")
        return [first] if is_empty_start else []

    def after_early_opening(self, event: Json, opening: Json) -> Json | None:
        return None if event.get("type") == "message_start" else event


def _parts_of_delta(event: Json) -> list[Part]:
    if texts := _text_parts(event):
        return texts
    if any(value for key, value in obj(event.get("delta")).items() if key != "type"):
        return [whole_part("other", 0, event, "delta")]
    return []


def _parts_of_start(event: Json) -> list[Part]:
    block_type = obj(event.get("content_block")).get("type")
    if block_type in ("text", "thinking"):
        opening = whole_part("opening", 0, {}, "start", [index_of(event), block_type])
        return [opening, *_text_parts(event)]
    kind: PartKind = "call" if block_type == "tool_use" else "other"
    return [whole_part(kind, 0, event, "content_block")]


def _text_parts(event: Json) -> list[Part]:
    parts = []
    for slot in slots_of(event):
        text = slot.holder[slot.key]
        if text and slot.kind != "arguments":
            kind: PartKind = "answer" if slot.kind == "text" else "text"
            parts.append(Part(kind, 0, slot.name, text, slot.holder, slot.key))
    return parts


def _added_tools(request: Request) -> list[Json]:
    """The tools that blocks of the conversation add. A block that only refers to a tool in `tools` adds nothing."""
    tools = []
    for message in objects(request.get("messages")):
        for block in objects(message.get("content")):
            tool = obj(block.get("tool"))
            if block.get("type") == "tool_addition" and tool.get("type") != "tool_reference":
                tools.append(obj(tool.get("definition")) or tool)
    return tools


class MessagesPrefillRules(PrefillRules):
    """Asks the model to continue a text, by sending that text as a last message from the assistant."""

    def allows(self, request: Request) -> bool:
        if request.get("output_format") or obj(request.get("output_config")).get("format"):
            return False
        if obj(request.get("tool_choice")).get("type") not in (None, "auto", "none"):
            return False
        messages = objects(request.get("messages"))
        return bool(messages) and messages[-1].get("role") != "assistant"

    def probe(self) -> Json:
        return {"messages": [{"role": "user", "content": "Hi"}]}

    def continuing(self, request: Json, text: str) -> Json:
        return request | {"messages": [*request["messages"], {"role": "assistant", "content": text}]}

    def read_probe(self, reply: Json) -> tuple[Any, str]:
        usage = obj(reply.get("usage"))
        counts = [usage[key] for key in PROMPT_TOKENS if type(usage.get(key)) is int]
        prompt_tokens = sum(counts) if counts else None
        text = "".join(string(block.get("text")) for block in objects(reply.get("content")))
        return prompt_tokens, text

    def count_as_output(self, event: Json, tokens: int) -> None:
        usage = obj(event.get("usage"))
        if type(usage.get("output_tokens")) is int:
            usage["output_tokens"] += tokens
            for key in PROMPT_TOKENS:  # the app has those of its own prompt, from the first `message_start`
                usage.pop(key, None)

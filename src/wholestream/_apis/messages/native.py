"""Join Messages events into the reply that would have come unstreamed."""

import json
from collections.abc import Iterable

from wholestream._model.json import Json, obj, objects, string

_OF_ONE_MODEL = ("thinking", "redacted_thinking", "connector_text")
_REPLACING_DELTAS = ("signature_delta", "compaction_delta")  # the others add to their block


class _Block:
    """One block, and the pieces of its texts."""

    def __init__(self, fields: Json, *, is_stopped: bool = False) -> None:
        self._fields = fields
        self._pieces: dict[str, list[str]] = {}
        self.is_stopped = is_stopped

    def add(self, delta: Json) -> None:
        kind = delta.pop("type", None)
        if kind == "citations_delta":
            if not isinstance(self._fields.get("citations"), list):
                self._fields["citations"] = []
            self._fields["citations"].append(delta.get("citation"))
            return
        for key, value in delta.items():
            if isinstance(value, str) and kind not in _REPLACING_DELTAS:
                self._pieces.setdefault(key, []).append(value)
            else:
                self._fields[key] = value

    def build(self) -> Json:
        texts = {key: string(self._fields.get(key)) + "".join(pieces) for key, pieces in self._pieces.items()}
        arguments = texts.pop("partial_json", "")
        return call_of(self._fields | texts, "", arguments)


def call_of(block: Json, name: str, arguments: str) -> Json:
    if not arguments.strip():
        return block | {"input": {}} if block.get("type") == "tool_use" and block.get("input") is None else block
    try:
        return block | {"input": json.loads(arguments, strict=False)}
    except (ValueError, RecursionError):
        return block | {"input": arguments}  # as far as it came; an object in its place would be invented


def reply_of(events: Iterable[Json]) -> Json:
    message, blocks = _join(events)
    return message and message | {"content": [block.build() for block in blocks]}


def history_of(events: Iterable[Json]) -> list[Json]:
    """The API refuses an empty text, and a block other than text that was cut off."""
    message, blocks = _join(events)
    content = []
    for block in blocks:
        fields = block.build()
        is_whole = block.is_stopped or message.get("stop_reason") or block is not blocks[-1]
        if fields.get("text") if fields.get("type") == "text" else is_whole:
            content.append(fields)
    content = _without_declined(content)
    return [{"role": "assistant", "content": content}] if content else []


def _without_declined(content: list[Json]) -> list[Json]:
    """Before the last `fallback` block, the API refuses the thinking and every call that has no result."""
    last = max((position for position, block in enumerate(content) if block.get("type") == "fallback"), default=0)
    answered = {string(block.get("tool_use_id")) for block in content} - {""}

    def is_kept(block: Json) -> bool:
        kind = string(block.get("type"))
        return string(block.get("id")) in answered if kind.endswith("tool_use") else kind not in _OF_ONE_MODEL

    return [*filter(is_kept, content[:last]), *content[last:]]


def _join(events: Iterable[Json]) -> tuple[Json, list[_Block]]:
    message: Json = {}
    blocks: list[_Block] = []
    for event in events:
        kind, index = event.pop("type", None), event.get("index")
        block = blocks[index] if type(index) is int and 0 <= index < len(blocks) else None
        if kind == "message_start" and not message:
            message = {"type": "message", "role": "assistant", **obj(event.get("message"))}
            blocks = [_Block(fields, is_stopped=True) for fields in objects(message.get("content"))]
        elif kind == "message_start" and not message.get("id"):  # the first was a stand-in for this one
            message |= _stated(obj(event.get("message")))
        elif kind == "content_block_start":
            fields = obj(event.get("content_block"))
            blocks.append(_Block(fields))
            if fields.get("type") == "fallback" and (model := obj(fields.get("to")).get("model")):
                message["model"] = model
        elif kind == "content_block_delta" and block:
            block.add(obj(event.get("delta")))
        elif kind == "content_block_stop" and block:
            block.is_stopped = True
            if event.get("incomplete"):
                blocks.remove(block)
        elif kind in ("message_delta", "message_stop"):
            usage = obj(message.get("usage")) | _stated(obj(event.pop("usage", None)))
            delta = obj(event.pop("delta", None))
            message = delta | message | _stated(delta | event) | {"usage": usage}
    return message, blocks


def _stated(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}

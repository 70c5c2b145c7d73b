"""Join Messages events into the reply that would have come unstreamed."""

import json
from collections.abc import Iterable

from wholestream._model.json import Json, obj, objects, string

_OF_ONE_MODEL = ("thinking", "redacted_thinking", "connector_text")  # blocks that no other model can be given
_REPLACING_DELTAS = ("signature_delta", "compaction_delta")  # the others add to their block


class _BlockBuilder:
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
        block = dict(self._fields)
        arguments = ""
        for key, pieces in self._pieces.items():
            text = string(self._fields.get(key)) + "".join(pieces)
            if key == "partial_json":
                arguments = text
            else:
                block[key] = text
        return call_of(block, "", arguments)


def call_of(block: Json, name: str, arguments: str) -> Json:
    if arguments.strip():
        try:
            return block | {"input": json.loads(arguments, strict=False)}
        except (ValueError, RecursionError):
            return block | {"input": arguments}  # as far as it came; an object in its place would be invented
    if block.get("type") == "tool_use" and block.get("input") is None:
        return block | {"input": {}}
    return block


def reply_of(events: Iterable[Json]) -> Json:
    message, blocks = _join(events)
    if not message:
        return {}
    return message | {"content": [block.build() for block in blocks]}


def history_of(events: Iterable[Json]) -> list[Json]:
    """The API refuses an empty text, and a block other than text that was cut off."""
    message, blocks = _join(events)
    content = []
    for block in blocks:
        fields = block.build()
        if fields.get("type") == "text":
            is_accepted = fields.get("text")
        else:
            is_accepted = block.is_stopped or message.get("stop_reason") or block is not blocks[-1]
        if is_accepted:
            content.append(fields)
    content = _without_declined(content)
    if not content:
        return []
    return [{"role": "assistant", "content": content}]


def _without_declined(content: list[Json]) -> list[Json]:
    """A `fallback` block says that one model has declined, and another has taken over.

    Before the last such block, the API refuses the thinking and every call that has no result.
    """
    last_fallback = 0
    answered_ids = set()
    for position, block in enumerate(content):
        if block.get("type") == "fallback":
            last_fallback = position
        if call_id := string(block.get("tool_use_id")):
            answered_ids.add(call_id)

    def is_kept(block: Json) -> bool:
        kind = string(block.get("type"))
        if kind.endswith("tool_use"):
            return string(block.get("id")) in answered_ids
        return kind not in _OF_ONE_MODEL

    kept = [block for block in content[:last_fallback] if is_kept(block)]
    return kept + content[last_fallback:]


def _join(events: Iterable[Json]) -> tuple[Json, list[_BlockBuilder]]:
    message: Json = {}
    blocks: list[_BlockBuilder] = []
    for event in events:
        kind = event.pop("type", None)
        index = event.get("index")
        block = None
        if type(index) is int and 0 <= index < len(blocks):
            block = blocks[index]

        if kind == "message_start" and not message:
            message = {"type": "message", "role": "assistant", **obj(event.get("message"))}
            blocks = [_BlockBuilder(fields, is_stopped=True) for fields in objects(message.get("content"))]
        elif kind == "message_start" and not message.get("id"):  # the first was a stand-in for this one
            message |= _without_nulls(obj(event.get("message")))
        elif kind == "content_block_start":
            fields = obj(event.get("content_block"))
            blocks.append(_BlockBuilder(fields))
            if fields.get("type") == "fallback":
                model = obj(fields.get("to")).get("model")
                if model:
                    message["model"] = model
        elif kind == "content_block_delta" and block:
            block.add(obj(event.get("delta")))
        elif kind == "content_block_stop" and block:
            block.is_stopped = True
            if event.get("incomplete"):
                blocks.remove(block)
        elif kind in ("message_delta", "message_stop"):
            message = _with_ending(message, event)
    return message, blocks


def _with_ending(message: Json, event: Json) -> Json:
    """Add what a closing event says of the message. A null is kept only for a field that the message still lacks."""
    usage = obj(message.get("usage")) | _without_nulls(obj(event.pop("usage", None)))
    delta = obj(event.pop("delta", None))
    return delta | message | _without_nulls(delta | event) | {"usage": usage}


def _without_nulls(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}

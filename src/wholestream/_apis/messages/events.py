"""The shape of Messages events."""

from collections.abc import Iterator

from wholestream._apis.api import OTHER_OUTPUT, REASONING, Cut, in_one_piece
from wholestream._apis.edit import Slot, TextKind
from wholestream._model.json import Json, is_index, obj, objects, string, write

MESSAGE_EVENTS = ("message_start", "message_delta", "message_stop")
BLOCK_EVENTS = ("content_block_delta", "content_block_start", "content_block_stop")
TEXTS: dict[str, tuple[TextKind, str]] = {  # by field: its kind, and the type of the delta that has it
    "text": ("text", "text_delta"),
    "thinking": ("reasoning", "thinking_delta"),
    "partial_json": ("arguments", "input_json_delta"),
}
PROMPT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")  # in the usage
_EVENTS = BLOCK_EVENTS + MESSAGE_EVENTS


def recognises(event: Json) -> bool:
    kind = event.get("type")
    if kind == "message_start":
        return isinstance(event.get("message"), dict)
    return kind in BLOCK_EVENTS or is_reply(event)


def is_event(event: Json) -> bool:
    return event.get("type") in _EVENTS


def is_idle(event: Json) -> bool:
    return not is_event(event)


def only_ends(event: Json) -> bool:
    return event.get("type") == "message_stop" and "usage" not in event


def answer_in(event: Json) -> str:
    kind = event.get("type")
    if kind == "content_block_delta":
        return REASONING if event["delta"].get("thinking") else string(event["delta"].get("text"))
    if kind == "content_block_start":
        return _answer_in_block(event["content_block"])
    content = kind == "message_start" and event["message"].get("content")
    return "".join(map(_answer_in_block, objects(content))) if content else ""  # a repeated start is not checked


def _answer_in_block(block: Json) -> str:
    if block.get("type") == "text":
        return string(block.get("text"))
    return "" if block.get("type") in ("thinking", "redacted_thinking", "fallback") else OTHER_OUTPUT


def is_reply(value: Json) -> bool:
    return value.get("type") == "message" and value.get("role") == "assistant" and type(value.get("content")) is list


def event_name(event: Json) -> bytes:
    return string(event["type"]).encode() if is_event(event) else b""


def index_of(event: Json) -> int:
    index = event.get("index")
    return index if is_index(index) else 0


def channel_name(index: int, key: str) -> str:
    return f"content[{index}].{key}"


def slots_of(event: Json) -> list[Slot]:
    """Where an event holds text."""
    if event.get("type") not in BLOCK_EVENTS:
        return []
    holder = obj(event.get("delta") or event.get("content_block"))
    return [slot_of(holder, key, index_of(event)) for key in TEXTS if isinstance(holder.get(key), str)]


def reply_to_events(reply: Json, cut: Cut = in_one_piece) -> Iterator[Json]:
    stop = {key: reply.get(key) for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_start", "message": reply | dict.fromkeys(stop) | {"content": []}}
    for index, block in enumerate(reply["content"]):
        if type(block) is not dict:  # the repairer will say so
            yield {"type": "content_block_start", "index": index, "content_block": block}
            continue
        texts = {key: block[key] for key in ("text", "thinking") if isinstance(block.get(key), str)}
        start = block | dict.fromkeys(texts, "")
        if block.get("type") == "tool_use":
            start["input"] = {}
            texts["partial_json"] = string(block.get("input")) or write(block.get("input") or {})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for key, text in texts.items():
            yield from (_delta(index, key, piece) for piece in cut(text))
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": stop, "usage": reply.get("usage") or {"output_tokens": 0}}
    yield {"type": "message_stop"}


def slot_of(holder: Json, key: str, index: int) -> Slot:
    return Slot(holder, key, TEXTS[key][0], index, channel_name(index, key), lambda text: _delta(index, key, text))


def _delta(index: int, key: str, text: str) -> Json:
    return {"type": "content_block_delta", "index": index, "delta": {"type": TEXTS[key][1], key: text}}

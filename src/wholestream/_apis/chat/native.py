"""Join chat chunks into the reply that would have come unstreamed."""

from base64 import b64decode, b64encode
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

from wholestream._apis.chat.details import Details
from wholestream._apis.chat.events import REASONING_FIELDS, TEXTS_OF_A_DETAIL
from wholestream._apis.chat.tool_results import MessageCursor
from wholestream._apis.choices.native import join_chunks, keep_latest
from wholestream._model.json import Json, is_index, obj, objects, string

_TEXTS = ("content", "refusal", *REASONING_FIELDS)
_LABELS = ("role", "type", "id", "channel", "tool_call_id", "name")


def reply_of(events: Iterable[Json]) -> Json:
    return join_chunks(events, "chat.completion", _join_choice)


def _join_choice(pieces: list[Json]) -> Json:
    """A choice with a tool's result has `messages` in place of a `message`, as Mistral's has unstreamed."""
    cursor = MessageCursor()
    by_message: dict[int, list[Json]] = {}
    for piece in pieces:
        cursor.follow(piece["delta"])
        role = {"role": "tool"} if cursor.answered_id else {}
        by_message.setdefault(cursor.number, []).append(piece["delta"] | role)
    messages = [_message(deltas) for deltas in by_message.values()]
    return {"messages": messages} if cursor.number else {"message": messages[0]}


def call_of(fields: Json, name: str, arguments: str) -> Json:
    key, field = _place_of_arguments(fields)
    return {"type": key} | fields | {key: obj(fields.get(key)) | {"name": name, field: arguments}}


def _place_of_arguments(call: Json) -> tuple[str, str]:
    is_custom = call.get("custom") is not None and not call.get("function")
    return ("custom", "input") if is_custom else ("function", "arguments")


def _message(deltas: list[Json]) -> Json:
    message: Json = {"role": "assistant", "content": None}
    values: dict[str, list[Any]] = {}
    labels = set(_LABELS)
    for delta in deltas:
        for key, value in delta.items():
            values.setdefault(key, []).append(value)
        # An unknown string that comes alone is streamed text. Beside known text, it describes that text.
        if delta.get("tool_calls") or any(map(delta.get, _TEXTS)):
            labels.update(key for key, value in delta.items() if key not in _TEXTS and string(value))
    for key, pieces in values.items():
        if said := [piece for piece in pieces if piece]:
            message[key] = _join_field(key, said, is_label=key in labels)
    return message


def _join_field(key: str, pieces: list[Any], *, is_label: bool) -> Any:
    entries = [entry for piece in pieces if isinstance(piece, list) for entry in piece]
    if key == "content":
        return _join_content(pieces)
    if key == "tool_calls":
        return [_join_call(same) for same in _by_index(objects(entries))]
    if key == "reasoning_details":
        return _join_details(objects(entries))
    if key == "thinking_blocks":
        return _join_thinking(objects(entries))
    if key == "function_call":
        return _join_objects(objects(pieces), ("name", "arguments"))
    if key == "audio":
        return _join_audio(objects(pieces))
    if entries and all(is_index(obj(entry).get("index")) for entry in entries):
        return [_join_objects(same, ()) for same in _by_index(entries)]
    if entries:
        return entries
    if isinstance(pieces[-1], dict):
        return _join_objects(objects(pieces), ())
    return "".join(map(string, pieces)) if isinstance(pieces[-1], str) and not is_label else pieces[-1]


def _join_objects(pieces: list[Json], streamed: Collection[str]) -> Json:
    """The `streamed` fields are texts that come in pieces. Of the others, the latest value counts."""
    joined: Json = {}
    for piece in pieces:
        keep_latest(joined, piece)
    return joined | {key: "".join(string(p.get(key)) for p in pieces) for key in streamed if string(joined.get(key))}


def _by_index(entries: list[Json]) -> list[list[Json]]:
    groups: dict[int, list[Json]] = {}
    for entry in entries:
        groups.setdefault(entry["index"], []).append(entry)
    return list(groups.values())


def _join_content(pieces: list[Any]) -> str | list[Json]:
    """Mistral sends its thinking as parts. The content is a list only if it has a part that is not text."""
    parts: list[Json] = []
    for piece in pieces:
        parts += objects(piece) if isinstance(piece, list) else [{"type": "text", "text": piece}]
    joined: list[Json] = []
    for kind, group in groupby(parts, lambda part: part.get("type")):
        same = list(group)
        if kind == "text":
            joined.append(_join_objects(same, ("text",)))
        elif kind == "thinking":
            thoughts = [part.get("thinking") for part in same]
            as_parts = _join_objects([entry for thought in thoughts for entry in objects(thought)], ("text",))
            joined.append(_join_objects(same, ("thinking",)) | ({"thinking": [as_parts]} if as_parts else {}))
        else:
            joined += same
    return string(joined[0].get("text")) if [part.get("type") for part in joined] == ["text"] else joined


def _join_call(pieces: list[Json]) -> Json:
    call = _join_objects(pieces, ())
    del call["index"]
    key, field = _place_of_arguments(call)
    function = _join_objects([obj(piece.get(key)) for piece in pieces], ("name", field))
    call_id = next((piece["id"] for piece in pieces if piece.get("id")), "")
    return call | {"id": call_id, "type": call.get("type") or key, key: function | {field: function.get(field) or ""}}


def _join_details(entries: list[Json]) -> list[Json]:
    """Providers stream one entry of `reasoning_details` in pieces, and want it back whole."""
    groups: list[list[Json]] = []
    details = Details()
    for entry in entries:
        if details.begins_another(entry):
            groups.append([])
        groups[-1].append(entry)
    return [_join_objects(group, TEXTS_OF_A_DETAIL) for group in groups]


def _join_thinking(entries: list[Json]) -> list[Json]:
    """LiteLLM streams each of Anthropic's thinking blocks in pieces. Its signature comes last."""
    groups: list[list[Json]] = []
    for entry in entries:
        last = groups[-1][-1] if groups else {}
        if not (last.get("type") == entry.get("type") == "thinking" and not last.get("signature")):
            groups.append([])
        groups[-1].append(entry)
    return [_join_objects(group, ("thinking",)) for group in groups]


def _join_audio(pieces: list[Json]) -> Json:
    """Each piece of `data` is base64 with padding of its own, so their texts cannot simply be joined."""
    audio = _join_objects(pieces, ("transcript", "data"))
    with suppress(ValueError):
        if audio.get("data"):
            audio["data"] = b64encode(b"".join(b64decode(string(piece.get("data"))) for piece in pieces)).decode()
    return audio

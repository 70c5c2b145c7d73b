"""Join Converse events into the reply that would have come unstreamed."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby

from wholestream._apis.converse.events import INDEX, name_of
from wholestream._apis.described.blocks import index_in, joined, parsed
from wholestream._model.json import Json, obj, objects, string


def reply_of(events: Iterable[Json]) -> Json:
    reply: Json = {}
    pieces: dict[int, list[Json]] = {}  # each block's start, if it has one, and its deltas
    for event in events:
        name = name_of(event)
        fields = obj(event.get(name))
        if name in ("contentBlockStart", "contentBlockDelta"):
            pieces.setdefault(index_in(fields, INDEX), []).append(obj(fields.get("start") or fields.get("delta")))
        elif name in ("messageStop", "metadata"):
            reply |= {key: value for key, value in fields.items() if key != "p"}  # that is random padding
    content = _join_texts([_block_of(same) for same in pieces.values()])
    return {"output": {"message": {"role": "assistant", "content": content}}} | reply


def history_of(events: Iterable[Json]) -> list[Json]:
    """Bedrock refuses a text that is blank."""
    message = reply_of(events)["output"]["message"]
    content = [block for block in message["content"] if block.get("text", "other").strip()]
    return [message | {"content": content}] if content else []


def with_bytes(history: list[Json]) -> list[Json]:
    """boto3 takes bytes where the wire has base64, and would encode that text a second time."""
    for block in (block for message in history for block in message["content"]):
        source = obj(obj(block.get("image")).get("source"))
        for holder, key in ((obj(block.get("reasoningContent")), "redactedContent"), (source, "bytes")):
            if key in holder:
                holder[key] = b64decode(holder[key])
    return history


def call_of(start: Json, name: str, arguments: str) -> Json:
    return {"toolUse": obj(start.get("toolUse")) | {"input": parsed(arguments)}}


def _block_of(pieces: list[Json]) -> Json:
    def under(key: str) -> list[Json]:
        return [piece[key] for piece in pieces if type(piece.get(key)) is dict]

    if calls := under("toolUse"):
        return call_of({"toolUse": calls[0]}, "", joined(calls, "input"))
    if results := under("toolResult"):  # the start has an object, and each delta a list
        content = [part for piece in pieces if type(piece.get("toolResult")) is list for part in piece["toolResult"]]
        return {"toolResult": results[0] | {"content": objects(content)}}
    if images := under("image"):
        data = _joined_base64([obj(image.get("source")) for image in images], "bytes")
        return {"image": images[0] | {"source": {"bytes": data}}}
    if thoughts := under("reasoningContent"):
        return {"reasoningContent": _reasoning_of(thoughts)}
    text = {"text": joined(pieces, "text")}
    return {"citationsContent": {"content": [text], "citations": under("citation")}} if under("citation") else text


def _reasoning_of(pieces: list[Json]) -> Json:
    if redacted := _joined_base64(pieces, "redactedContent"):
        return {"redactedContent": redacted}
    signature = joined(pieces, "signature")
    return {"reasoningText": {"text": joined(pieces, "text")} | ({"signature": signature} if signature else {})}


def _joined_base64(pieces: list[Json], key: str) -> str:
    """Each piece has padding of its own, so their texts cannot simply be joined."""
    with suppress(ValueError):
        return b64encode(b"".join(b64decode(string(piece.get(key))) for piece in pieces)).decode()
    return ""


def _join_texts(blocks: list[Json]) -> list[Json]:
    """Behind `invoke`, Nova makes a block of every token."""
    content: list[Json] = []
    for is_text, group in groupby(blocks, lambda block: "text" in block):
        same = list(group)
        content += [{"text": joined(same, "text")}] if is_text else same
    return content

"""Amazon Bedrock's Converse API. Nova's models send the same events behind `invoke-with-response-stream`.

Each event is an object with one key, which says what it is: `{"contentBlockDelta": {…}}`. A stream is `messageStart`,
the blocks, `messageStop`, and `metadata` with the usage. A block of text or reasoning needs no `contentBlockStart`.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from wholestream._apis.api import Api, Cut, Route, in_one_piece
from wholestream._apis.edit import Edit, Slot
from wholestream._apis.failures import as_error
from wholestream._apis.field_types import object_in, text_in
from wholestream._apis.generic import (
    ApiFormat,
    CallStart,
    Contents,
    GenericResumeRules,
    GenericRules,
    GenericTranslator,
    TextField,
    arguments_name,
    index_in,
    join_field,
    parse_arguments,
)
from wholestream._apis.quirks import BEDROCK
from wholestream._model.finish_reasons import in_common_words
from wholestream._model.json import Json, obj, objects, string, write
from wholestream._model.request import Request
from wholestream._wires.amazon import CHUNKS, NAMED

_INDEX = "contentBlockIndex"
_REPLY_EVENTS = ("contentBlockDelta", "contentBlockStart", "contentBlockStop", "messageStart", "messageStop")


# Telling what an event is.


def recognises(event: Json) -> bool:
    return _name_of(event) in _REPLY_EVENTS or is_reply(event)


def is_event(event: Json) -> bool:
    return bool(_name_of(event))


def is_reply(value: Json) -> bool:
    return "stopReason" in value and "message" in obj(value.get("output"))


def _name_of(event: Json) -> str:
    """The key that says what an event is. There may be others, since Nova puts Bedrock's metrics in its last event."""
    for key in event:
        if key in _REPLY_EVENTS or key == "metadata" or key.endswith("Exception"):
            return key
    return ""


# Reading events, replies and requests.


def contents_of(edit: Edit) -> Contents:
    contents = Contents()
    name = _name_of(edit.event)
    if not name:
        return contents
    fields = object_in(edit, edit.event, name)
    block = index_in(fields, _INDEX)
    if name == "contentBlockDelta":
        _read_delta(edit, object_in(edit, fields, "delta"), block, contents)
    elif name == "contentBlockStart":
        _read_start(edit, object_in(edit, fields, "start"), block, contents)
    elif name == "contentBlockStop":
        contents.stopped_block = block
    elif name == "messageStop":
        contents.reason = in_common_words(string(fields.get("stopReason")) or "stop")
    elif name == "metadata":
        contents.usage = obj(fields.get("usage"))
        contents.is_final = True
    elif name.endswith("Exception"):  # boto3 raises on an exception frame, but only yields an event of that name
        contents.failure = as_error({"type": name, **fields})
    return contents


def _read_delta(edit: Edit, delta: Json, block: int, contents: Contents) -> None:
    reasoning = object_in(edit, delta, "reasoningContent")
    call = object_in(edit, delta, "toolUse")
    if "text" in delta:
        wrap = partial(_text_event, block)
        contents.add_text(edit, Slot(delta, "text", "text", block, f"content[{block}].text", wrap))
    elif "input" in call:
        wrap = partial(_arguments_event, block)
        contents.add_text(edit, Slot(call, "input", "arguments", block, arguments_name(block), wrap))
    elif reasoning.get("text") not in (None, ""):
        wrap = partial(_reasoning_event, block)
        contents.add_text(edit, Slot(reasoning, "text", "reasoning", block, f"content[{block}].reasoningContent", wrap))
    elif reasoning.keys() != {"text"}:  # an empty piece of reasoning says nothing
        contents.other = delta
        contents.has_media = "image" in delta


def _read_start(edit: Edit, start: Json, block: int, contents: Contents) -> None:
    call = object_in(edit, start, "toolUse")
    if not call:
        contents.started_block = block
        return
    call_id = string(call.get("toolUseId"))
    name = text_in(edit, call, "name")
    is_for_app = call.get("type") != "server_tool_use"
    contents.calls = [CallStart(block, call_id, name, start, is_for_app=is_for_app)]


def texts_of_reply(reply: Json) -> Iterator[TextField]:
    for block in _blocks_of(reply):
        yield block, "text", "text"
        reasoning = obj(block.get("reasoningContent"))
        yield obj(reasoning.get("reasoningText")), "text", "reasoning"


def _blocks_of(reply: Json) -> list[Json]:
    message = obj(obj(reply.get("output")).get("message"))
    return objects(message.get("content"))


def runs_tools(request: Request) -> bool:
    """Bedrock runs a `systemTool` itself. What goes straight to the model may switch on its maker's tools."""
    for tool in objects(obj(request.get("toolConfig")).get("tools")):
        if tool.keys() - {"toolSpec", "cachePoint"}:
            return True
    for_the_model = obj(request.get("additionalModelRequestFields"))
    return any(for_the_model.get(key) for key in ("tools", "mcp_servers", "container"))


# Writing events.


def reply_to_events(reply: Json, cut: Cut = in_one_piece) -> Iterator[Json]:
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(_blocks_of(reply)):
        if call := obj(block.get("toolUse")):
            yield from _call_to_events(index, call, cut)
        elif reasoning := obj(block.get("reasoningContent")):
            yield from _reasoning_to_events(index, reasoning, cut)
        else:
            yield from _text_to_events(index, block, cut)
        yield {"contentBlockStop": {_INDEX: index}}
    yield {"messageStop": {"stopReason": reply["stopReason"]}}
    yield {"metadata": {key: value for key, value in reply.items() if key not in ("output", "stopReason")}}


def _call_to_events(index: int, call: Json, cut: Cut) -> Iterator[Json]:
    start = dict(call)
    arguments = start.pop("input", {})
    yield {"contentBlockStart": {_INDEX: index, "start": {"toolUse": start}}}
    for piece in cut(string(arguments) or write(arguments)):
        yield _arguments_event(index, piece)


def _reasoning_to_events(index: int, reasoning: Json, cut: Cut) -> Iterator[Json]:
    """A reply has the text and its signature inside `reasoningText`. A stream has a delta for each, one level up."""
    fields = dict(reasoning)
    nested = obj(fields.pop("reasoningText", None))
    fields.update(nested)
    text = string(fields.pop("text", ""))
    for piece in cut(text):
        yield _reasoning_event(index, piece)
    for key, value in fields.items():
        yield _delta_event(index, {"reasoningContent": {key: value}})


def _text_to_events(index: int, block: Json, cut: Cut) -> Iterator[Json]:
    cited = obj(block.get("citationsContent"))
    parts = objects(cited.get("content"))
    if not parts:
        parts = [block]
    for part in parts:
        for piece in cut(string(part.get("text"))):
            yield _text_event(index, piece)
    for citation in objects(cited.get("citations")):
        yield _delta_event(index, {"citation": citation})


def _delta_event(block: int, delta: Json) -> Json:
    return {"contentBlockDelta": {_INDEX: block, "delta": delta}}


def _text_event(block: int, text: str) -> Json:
    return _delta_event(block, {"text": text})


def _reasoning_event(block: int, text: str) -> Json:
    return _delta_event(block, {"reasoningContent": {"text": text}})


def _arguments_event(block: int, text: str) -> Json:
    return _delta_event(block, {"toolUse": {"input": text}})


# Joining the events into the reply that would have come unstreamed.


def reply_of(events: Iterable[Json]) -> Json:
    ending: Json = {}
    pieces_of_block: dict[int, list[Json]] = {}  # its start, if it has one, and its deltas
    for event in events:
        name = _name_of(event)
        fields = obj(event.get(name))
        if name in ("contentBlockStart", "contentBlockDelta"):
            piece = obj(fields.get("start") or fields.get("delta"))
            pieces_of_block.setdefault(index_in(fields, _INDEX), []).append(piece)
        elif name in ("messageStop", "metadata"):
            ending.update(fields)
    ending.pop("p", None)  # Bedrock's random padding
    blocks = [_join_block(pieces) for pieces in pieces_of_block.values()]
    message = {"role": "assistant", "content": _join_neighbouring_texts(blocks)}
    return {"output": {"message": message}} | ending


def history_of(events: Iterable[Json]) -> list[Json]:
    """The reply as a message for the next request. Bedrock refuses a text that is blank, so those are left out."""
    message = reply_of(events)["output"]["message"]
    content = [block for block in message["content"] if "text" not in block or block["text"].strip()]
    if not content:
        return []
    return [message | {"content": content}]


def with_bytes(history: list[Json]) -> list[Json]:
    """boto3 takes bytes where the wire has base64, and would encode that text a second time."""
    for message in history:
        for block in message["content"]:
            _decode_base64(obj(block.get("reasoningContent")), "redactedContent")
            _decode_base64(obj(obj(block.get("image")).get("source")), "bytes")
    return history


def _decode_base64(holder: Json, key: str) -> None:
    if key in holder:
        holder[key] = b64decode(holder[key])


def call_of(start: Json, name: str, arguments: str) -> Json:
    return {"toolUse": obj(start.get("toolUse")) | {"input": parse_arguments(arguments)}}


def _join_block(pieces: list[Json]) -> Json:
    if calls := _objects_under(pieces, "toolUse"):
        return call_of({"toolUse": calls[0]}, "", join_field(calls, "input"))
    if results := _objects_under(pieces, "toolResult"):
        return {"toolResult": results[0] | {"content": _result_content(pieces)}}
    if images := _objects_under(pieces, "image"):
        sources = [obj(image.get("source")) for image in images]
        return {"image": images[0] | {"source": {"bytes": _join_base64(sources, "bytes")}}}
    if thoughts := _objects_under(pieces, "reasoningContent"):
        return {"reasoningContent": _join_reasoning(thoughts)}
    text = {"text": join_field(pieces, "text")}
    if citations := _objects_under(pieces, "citation"):
        return {"citationsContent": {"content": [text], "citations": citations}}
    return text


def _objects_under(pieces: list[Json], key: str) -> list[Json]:
    return [piece[key] for piece in pieces if type(piece.get(key)) is dict]


def _result_content(pieces: list[Json]) -> list[Json]:
    """Under `toolResult`, a block's start has an object, and each of its deltas has a list of content."""
    content = []
    for piece in pieces:
        content += objects(piece.get("toolResult"))
    return content


def _join_reasoning(pieces: list[Json]) -> Json:
    if redacted := _join_base64(pieces, "redactedContent"):
        return {"redactedContent": redacted}
    reasoning = {"text": join_field(pieces, "text")}
    if signature := join_field(pieces, "signature"):
        reasoning["signature"] = signature
    return {"reasoningText": reasoning}


def _join_base64(pieces: list[Json], key: str) -> str:
    """Each piece has padding of its own, so their texts cannot simply be joined."""
    try:
        decoded = [b64decode(string(piece.get(key))) for piece in pieces]
    except ValueError:
        return ""
    return b64encode(b"".join(decoded)).decode()


def _join_neighbouring_texts(blocks: list[Json]) -> list[Json]:
    """Behind `invoke`, Nova makes a block of every token."""
    content: list[Json] = []
    for is_text, neighbours in groupby(blocks, lambda block: "text" in block):
        if is_text:
            content.append({"text": join_field(list(neighbours), "text")})
        else:
            content.extend(neighbours)
    return content


_FORMAT = ApiFormat(
    contents_of=contents_of,
    texts_of_reply=texts_of_reply,
    token_keys=("inputTokens", "outputTokens"),
    settings_key="inferenceConfig",
    runs_tools=runs_tools,
)

CONVERSE = Api(
    name="converse",
    routes=(
        Route("/model/(.+)/converse-stream", fields=("messages",), wire=NAMED, streams="always"),
        Route("/model/(.+)/invoke-with-response-stream", fields=(), wire=CHUNKS, streams="always", is_shared=True),
        Route("/model/(.+)/converse", fields=("messages",), wire=NAMED, streams="never"),
    ),
    quirks=BEDROCK,
    ending="messageStop",
    recognises=recognises,
    is_event=is_event,
    is_idle=_FORMAT.is_idle,
    answer_in=_FORMAT.answer_in,
    is_reply=is_reply,
    reply_to_events=reply_to_events,
    rules=partial(GenericRules, _FORMAT),
    translator=partial(GenericTranslator, _FORMAT),
    reply_of=reply_of,
    history_of=history_of,
    call_of=call_of,
    as_sent=with_bytes,
    resume_rules=GenericResumeRules(_FORMAT),
)

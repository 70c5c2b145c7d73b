"""Join Ollama's lines into the reply that would have come unstreamed."""

from collections.abc import Iterable

from wholestream._apis.choices.native import keep_latest
from wholestream._apis.ollama.events import is_event
from wholestream._model.json import Json, obj, string

_TEXTS = ("content", "response", "thinking")
_LISTS = ("tool_calls", "images", "logprobs")


def reply_of(events: Iterable[Json]) -> Json:
    lines = list(filter(is_event, events))
    messages = [obj(line["message"]) for line in lines if "message" in line]
    return _join(lines) | ({"message": _join(messages)} if messages else {})


def history_of(events: Iterable[Json]) -> list[Json]:
    """Generate has no conversation, so its reply is given as a chat message too."""
    reply = reply_of(events)
    thinking = {"thinking": reply["thinking"]} if reply.get("thinking") else {}
    message = reply.get("message") or {"content": string(reply.get("response")), **thinking}
    return [message | {"role": "assistant"}] if reply else []


def _join(pieces: list[Json]) -> Json:
    whole: Json = {}
    for piece in pieces:
        keep_latest(whole, piece)
    for key in whole.keys() & _TEXTS:
        whole[key] = "".join(string(piece.get(key)) for piece in pieces)
    for key in whole.keys() & _LISTS:
        whole[key] = [entry for piece in pieces if type(piece.get(key)) is list for entry in piece[key]]
    return whole

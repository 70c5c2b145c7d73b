"""Join Cohere's events into the reply that would have come unstreamed."""

from collections.abc import Iterable

from wholestream._apis.cohere.events import CALL_EVENTS, CONTENT_EVENTS
from wholestream._apis.described.blocks import index_in, joined
from wholestream._model.json import Json, obj, objects


def reply_of(events: Iterable[Json]) -> Json:
    reply: Json = {}
    parts: dict[int, list[Json]] = {}
    calls: dict[int, list[Json]] = {}
    plan, citations, logprobs = [], [], []
    for event in events:
        kind, delta = event.get("type"), obj(event.get("delta"))
        piece = obj(delta.get("message"))
        if kind in CONTENT_EVENTS:
            parts.setdefault(index_in(event), []).append(obj(piece.get("content")))
            logprobs += objects([event.get("logprobs")])
        elif kind in CALL_EVENTS:
            calls.setdefault(index_in(event), []).append(obj(piece.get("tool_calls")))
        elif kind == "tool-plan-delta":
            plan.append(piece)
        elif kind == "citation-start":
            citations.append(obj(piece.get("citations")))
        elif kind == "message-start":
            reply["id"] = event.get("id")
        elif kind == "message-end":
            reply |= delta
    message = {
        "role": "assistant",
        "content": [_join_part(same) for same in parts.values()],
        "tool_plan": joined(plan, "tool_plan"),
        "tool_calls": [_join_call(same) for same in calls.values()],
        "citations": citations,
    }
    return reply | _filled({"message": _filled(message), "logprobs": logprobs})


def history_of(events: Iterable[Json]) -> list[Json]:
    message = reply_of(events)["message"]
    message["content"] = [part for part in message.get("content", ()) if part[part["type"]]]
    for call in message.get("tool_calls", ()):
        call["function"]["arguments"] = call["function"]["arguments"] or "{}"  # Cohere takes only a JSON object
    return [_filled(message)] if message["content"] or "tool_calls" in message else []


def call_of(start: Json, name: str, arguments: str) -> Json:
    return start | {"function": obj(start.get("function")) | {"arguments": arguments}}


def _join_part(pieces: list[Json]) -> Json:
    key = "thinking" if any("thinking" in piece for piece in pieces) else "text"
    return pieces[0] | {"type": key, key: joined(pieces, key)}


def _join_call(pieces: list[Json]) -> Json:
    return call_of(pieces[0], "", joined([obj(piece.get("function")) for piece in pieces], "arguments"))


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}

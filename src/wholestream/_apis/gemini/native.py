"""Join Gemini's events into the reply that would have come unstreamed."""

from collections.abc import Iterable
from itertools import groupby

from wholestream._apis.choices.native import keep_latest
from wholestream._apis.gemini.events import candidates_of, is_event, parts_of, says_something
from wholestream._model.json import Json, string


def reply_of(events: Iterable[Json]) -> Json:
    reply: Json = {}
    candidates: dict[int, Json] = {}
    parts: dict[int, list[Json]] = {}
    for event in filter(is_event, events):
        keep_latest(reply, event)
        for index, candidate in candidates_of(event):
            keep_latest(candidates.setdefault(index, {}), candidate)
            parts.setdefault(index, []).extend(filter(says_something, parts_of(candidate)))
    joined = [candidates[i] | {"content": {"role": "model", "parts": _join(parts[i])}} for i in sorted(candidates)]
    return reply | {"candidates": joined} if joined else reply


def history_of(events: Iterable[Json]) -> list[Json]:
    contents = [candidate["content"] for _, candidate in candidates_of(reply_of(events))]
    return [content for content in contents[:1] if content["parts"]]


def _join(parts: list[Json]) -> list[Json]:
    """Neighbouring texts become one part. A part with a signature must go back exactly as it came."""
    joined: list[Json] = []
    for (is_plain, _), group in groupby(parts, lambda part: (part.keys() <= {"text", "thought"}, part.get("thought"))):
        same = list(group)
        joined += [same[0] | {"text": "".join(string(part.get("text")) for part in same)}] if is_plain else same
    return joined

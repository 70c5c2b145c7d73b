"""Join Gemini's events into the reply that would have come unstreamed."""

from collections.abc import Iterable
from itertools import groupby

from wholestream._apis.choices.native import keep_latest
from wholestream._apis.gemini.calls import StreamedCall, begins_call, continues_call
from wholestream._apis.gemini.events import candidates_of, is_event, parts_of, says_something
from wholestream._model.json import Json, obj, string

_JOINED = ("groundingMetadata", "citationMetadata", "urlContextMetadata", "logprobsResult")


def reply_of(events: Iterable[Json]) -> Json:
    reply: Json = {}
    pieces: dict[int, list[Json]] = {}
    for event in filter(is_event, events):
        keep_latest(reply, event)
        for index, candidate in candidates_of(event):
            pieces.setdefault(index, []).append(candidate)
    return reply | {"candidates": [_join_candidate(pieces[index]) for index in sorted(pieces)]} if pieces else reply


def history_of(events: Iterable[Json]) -> list[Json]:
    contents = [candidate["content"] for _, candidate in candidates_of(reply_of(events))]
    return [content for content in contents[:1] if content["parts"]]


def _join_candidate(pieces: list[Json]) -> Json:
    candidate: Json = {}
    for piece in pieces:
        keep_latest(candidate, piece)
    for key in candidate.keys() & _JOINED:
        candidate[key] = _join_lists([obj(piece.get(key)) for piece in pieces], may_repeat=key != "logprobsResult")
    parts = _join_calls([part for piece in pieces for part in parts_of(piece)])
    return candidate | {"content": {"role": "model", "parts": _join_texts(list(filter(says_something, parts)))}}


def _join_lists(pieces: list[Json], *, may_repeat: bool) -> Json:
    """Each event has only its own entries, and counts their indexes on. A gateway may send all of them so far."""
    joined: Json = {}
    for piece in pieces:
        for key, value in piece.items():
            earlier = joined.get(key)
            if type(value) is list and type(earlier) is list:
                repeats = may_repeat and value[: len(earlier)] == earlier
                earlier += value[len(earlier) :] if repeats else value
            elif key == "logProbabilitySum" and isinstance(value, int | float) and isinstance(earlier, int | float):
                joined[key] += value
            else:
                keep_latest(joined, {key: value})
    return joined


def _join_calls(parts: list[Json]) -> list[Json]:
    """A call that is not finished keeps only its first piece."""
    joined: list[Json] = []
    call, place = None, 0
    for part in parts:
        if begins_call(part):
            call, place = StreamedCall(), len(joined)
        if not (call and continues_call(part)):
            joined.append(part)
        if call and (begins_call(part) or continues_call(part)) and call.add(part):
            joined[place], call = call.joined() or joined[place], None
    return joined


def _join_texts(parts: list[Json]) -> list[Json]:
    """Neighbouring texts become one part. A part with a signature must go back exactly as it came."""
    joined: list[Json] = []
    for (is_plain, _), group in groupby(parts, lambda part: (part.keys() <= {"text", "thought"}, part.get("thought"))):
        same = list(group)
        joined += [same[0] | {"text": "".join(string(part.get("text")) for part in same)}] if is_plain else same
    return joined

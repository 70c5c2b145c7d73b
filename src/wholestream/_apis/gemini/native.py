"""Join Gemini's events into the reply that would have come unstreamed."""

from collections.abc import Iterable
from itertools import groupby

from wholestream._apis.choices.native import keep_latest
from wholestream._apis.gemini.candidates import candidates_of, is_event, parts_of, says_something
from wholestream._apis.gemini.streamed_calls import StreamedCall, begins_call, continues_call
from wholestream._model.json import Json, obj, string

_JOINED = ("groundingMetadata", "citationMetadata", "urlContextMetadata", "logprobsResult")


def reply_of(events: Iterable[Json]) -> Json:
    reply: Json = {}
    pieces: dict[int, list[Json]] = {}
    for event in filter(is_event, events):
        keep_latest(reply, event)
        for index, candidate in candidates_of(event):
            pieces.setdefault(index, []).append(candidate)
    if pieces:
        reply["candidates"] = [_join_candidate(pieces[index]) for index in sorted(pieces)]
    return reply


def history_of(events: Iterable[Json]) -> list[Json]:
    """The first candidate's content, unless it is empty."""
    candidates = candidates_of(reply_of(events))
    if not candidates:
        return []
    _, first = candidates[0]
    if not first["content"]["parts"]:
        return []
    return [first["content"]]


def _join_candidate(pieces: list[Json]) -> Json:
    candidate: Json = {}
    parts: list[Json] = []
    for piece in pieces:
        keep_latest(candidate, piece)
        parts += parts_of(piece)
    for key in candidate.keys() & _JOINED:
        candidate[key] = _join_lists([obj(piece.get(key)) for piece in pieces], may_repeat=key != "logprobsResult")
    parts = [part for part in _join_calls(parts) if says_something(part)]
    return candidate | {"content": {"role": "model", "parts": _join_texts(parts)}}


def _join_lists(pieces: list[Json], *, may_repeat: bool) -> Json:
    """Join the lists in some metadata. Each event has only its own entries, and counts their indexes on.

    With `may_repeat`, an event may also hold all the entries so far, and those are not added again.
    """
    joined: Json = {}
    for piece in pieces:
        for key, value in piece.items():
            earlier = joined.get(key)
            if type(value) is list and type(earlier) is list:
                if may_repeat and value[: len(earlier)] == earlier:
                    earlier += value[len(earlier) :]
                else:
                    earlier += value
            elif key == "logProbabilitySum" and isinstance(value, int | float) and isinstance(earlier, int | float):
                joined[key] += value
            else:
                keep_latest(joined, {key: value})
    return joined


def _join_calls(parts: list[Json]) -> list[Json]:
    """Make one part of each call's pieces. A call that is not finished keeps only its first piece."""
    joined: list[Json] = []
    call: StreamedCall | None = None  # the one that is open
    place = 0  # of its first piece in `joined`
    for part in parts:
        if begins_call(part):
            call = StreamedCall()
            place = len(joined)
            joined.append(part)
        elif call is None or not continues_call(part):
            joined.append(part)
            continue
        is_last = call.add(part)
        if is_last:
            if whole := call.joined():
                joined[place] = whole
            call = None
    return joined


def _join_texts(parts: list[Json]) -> list[Json]:
    """Make one part of neighbouring texts. A part with a signature must go back exactly as it came."""
    joined: list[Json] = []
    for (is_plain, _), group in groupby(parts, _kind_of):
        same = list(group)
        if is_plain:
            text = "".join(string(part.get("text")) for part in same)
            joined.append(same[0] | {"text": text})
        else:
            joined += same
    return joined


def _kind_of(part: Json) -> tuple[bool, object]:
    """Whether a part has nothing but text, and whether that is a thought."""
    return part.keys() <= {"text", "thought"}, part.get("thought")

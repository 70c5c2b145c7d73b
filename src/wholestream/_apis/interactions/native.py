"""Join Interactions events into the interaction that would have come unstreamed."""

from collections.abc import Iterable
from itertools import groupby

from wholestream._apis.described.blocks import index_in, joined, parsed
from wholestream._model.json import Json, obj, objects


def reply_of(events: Iterable[Json]) -> Json:
    interaction: Json = {}
    steps: list[tuple[Json, list[Json]]] = []  # each one's start, and its deltas
    deltas_of: dict[int, list[Json]] = {}  # by index, which counts from 0 again if the SDK continues the reply
    for event in events:
        kind, index = event.get("event_type"), index_in(event)
        if kind == "step.start" or (kind == "step.delta" and index not in deltas_of):
            deltas_of[index] = []
            steps.append((obj(event.get("step")) or {"type": "model_output"}, deltas_of[index]))
        if kind == "step.delta":
            deltas_of[index].append(obj(event.get("delta")))
        elif kind in ("interaction.created", "interaction.completed"):
            interaction |= obj(event.get("interaction"))
    return interaction | {"steps": [_step_of(start, deltas) for start, deltas in steps]}


def history_of(events: Iterable[Json]) -> list[Json]:
    """For a request that has the conversation in its `input`, and so no `previous_interaction_id`."""
    return [step for step in reply_of(events)["steps"] if step.keys() != {"type"}]


def call_of(start: Json, name: str, arguments: str) -> Json:
    return start | {"arguments": parsed(arguments)} if arguments else start


def _step_of(start: Json, deltas: list[Json]) -> Json:
    kind = start.get("type")
    if kind == "model_output":
        return start | _listed("content", objects(start.get("content")) + deltas)
    step, summary = dict(start), objects(start.get("summary"))
    for delta in deltas:
        if delta.get("type") == "thought_summary":
            summary.append(obj(delta.get("content")))
        elif delta.get("type") != "arguments_delta":  # a signature, or the fields of the server's call or its result
            step |= {key: value for key, value in delta.items() if key != "type"}
    arguments = joined([delta for delta in deltas if delta.get("type") == "arguments_delta"], "arguments")
    return call_of(step, "", arguments) | _listed("summary", summary)


def _listed(key: str, pieces: list[Json]) -> Json:
    """Neighbouring texts become one part, with the annotations that follow them."""
    parts: list[Json] = []
    for is_text, group in groupby(pieces, lambda piece: piece.get("type") in ("text", "text_annotation_delta")):
        same = list(group)
        if not is_text:
            parts += _with_image_annotations(same)
        elif text := joined(same, "text"):
            annotations = [one for piece in same for one in objects(piece.get("annotations"))]
            parts.append({"type": "text", "text": text} | ({"annotations": annotations} if annotations else {}))
    return {key: parts} if parts else {}


def _with_image_annotations(pieces: list[Json]) -> list[Json]:
    """An image's annotations follow it as a delta of their own, but in a request they are a field of the image."""
    parts: list[Json] = []
    for piece in pieces:
        if piece.get("type") != "image_annotation_delta":
            parts.append(piece)
        elif parts:
            parts[-1]["annotations"] = objects(parts[-1].get("annotations")) + objects(piece.get("annotations"))
    return parts

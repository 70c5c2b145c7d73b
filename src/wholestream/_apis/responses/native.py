"""Join Responses events into the reply that would have come unstreamed.

The final event states that reply. Only a stream without one has to be joined from its items and deltas.
"""

from collections.abc import Iterable

from wholestream._apis.responses.events import CALL_TYPES, FINAL_STEPS, TEXTS, is_from_root, part_of, stem_and_step
from wholestream._apis.responses.items import StrayNumbers
from wholestream._model.json import Json, obj, objects, string


class _ItemBuilder:
    """One item, and while it is open, the pieces of its texts."""

    def __init__(self, fields: Json, *, is_closed: bool = False) -> None:
        self.fields = fields
        self.is_closed = is_closed
        self._pieces: dict[tuple[str, int], list[str]] = {}  # by stem and part
        self._annotations: dict[int, list[Json]] = {}  # by part

    def add(self, event: Json, stem: str, step: str) -> None:
        if stem in TEXTS and step == "delta":
            self._pieces.setdefault((stem, part_of(event)), []).append(string(event.get("delta")))
        elif stem == "output_text.annotation":
            self._annotations.setdefault(part_of(event), []).append(obj(event.get("annotation")))

    def build(self) -> Json:
        if self.is_closed:
            return self.fields
        lists: dict[str, list[Json]] = {}
        for (stem, number), pieces in self._pieces.items():
            place = TEXTS[stem]
            text = "".join(pieces)
            if place.item in CALL_TYPES:
                self.fields[place.key] = text
                continue
            part: Json = {"type": place.holder, place.key: text}
            if stem == "output_text":
                part["annotations"] = self._annotations.get(number, [])
            key = "summary" if place.holder == "summary_text" else "content"
            lists.setdefault(key, []).append(part)
        return self.fields | lists | {"status": "incomplete"}


def reply_of(events: Iterable[Json]) -> Json:
    response, items = _join(events)
    if not response and not items:
        return {}
    return response | {"output": [item.build() for item in items]}


def history_of(events: Iterable[Json]) -> list[Json]:
    """Of the items that were cut off, the API takes back only a message with some text."""
    _, items = _join(events)
    history = []
    for item in items:
        fields = item.build()
        if item.is_closed or (fields.get("type") == "message" and fields.get("content")):
            history.append(_as_input(fields))
    return history


def _as_input(item: Json) -> Json:
    """Only an output item has `created_by`, and the API refuses it in a request. A shell's results have it too."""
    item.pop("created_by", None)
    for result in objects(item.get("output")):
        result.pop("created_by", None)
    return item


def call_of(item: Json, name: str, arguments: str) -> Json:
    stem = CALL_TYPES.get(string(item.get("type")))
    return item | {TEXTS[stem].key: arguments} if stem else item


def final_answer_of(events: Iterable[Json]) -> str | None:
    """A model may say what it is about to do, in messages of their own. Those are not its structured output."""
    _, items = _join(events)
    built = [item.build() for item in items]
    messages = [fields for fields in built if fields.get("type") == "message" and is_from_root(fields)]
    answers = [fields for fields in messages if fields.get("phase") != "commentary"]
    if len(answers) == len(messages):
        return None
    parts = []
    for fields in answers:
        parts += objects(fields.get("content"))
    return "".join(string(part.get("text")) for part in parts)


def _join(events: Iterable[Json]) -> tuple[Json, list[_ItemBuilder]]:
    response: Json = {}
    items: dict[int, _ItemBuilder] = {}
    numbers = StrayNumbers()
    for event in events:
        stem, step = stem_and_step(event)
        if step and not stem:
            stated = obj(event.get("response"))
            response |= stated
            output = objects(stated.get("output"))
            if step in FINAL_STEPS and output:
                items = {number: _ItemBuilder(fields, is_closed=True) for number, fields in enumerate(output)}
        elif stem == "output_item" and obj(event.get("item")):
            items[numbers.of(event)] = _ItemBuilder(event["item"], is_closed=step == "done")
        elif stem:
            item = items.get(numbers.of(event))
            if item:
                item.add(event, stem, step)
    return response, [items[number] for number in sorted(items)]

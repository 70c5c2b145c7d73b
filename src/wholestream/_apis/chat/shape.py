"""`chunk_shape`: change what is legal in a chunk, but breaks the SDK's `.stream()` helper.

The helper skips a chunk with another `object`, and takes a choice's index for its position. It joins the strings
that deltas repeat, and merges two lists by the `index` of their entries.
"""

from collections import defaultdict

from wholestream._apis.chat import slots
from wholestream._apis.chat.details import Details
from wholestream._apis.chat.events import CHUNK
from wholestream._apis.choices.envelope import Envelope
from wholestream._apis.choices.events import is_idle
from wholestream._apis.edit import Edit
from wholestream._model.json import Json, is_index, obj, objects
from wholestream._model.limits import MOST_OF_A_KIND

_LABELS_OF_A_DETAIL = ("id", "format", "signature")


def _is_filter_result(chunk: Json) -> bool:
    """Azure sends these in chunks without an `object`, which the helper skips on purpose."""
    return is_idle(chunk) and not any(choice["delta"].get("role") for choice in chunk["choices"])


def _is_indexed(entries: list[object]) -> bool:
    """Whether the helper merges this list as it is, however often it comes."""
    return all(is_index(obj(entry).get("index")) and list not in map(type, obj(entry).values()) for entry in entries)


def _flatten_content(delta: Json) -> bool:
    """Mistral and Databricks send parts, and then strings. The helper drops every string that follows a list."""
    if type(delta.get("content")) is not list:
        return False
    texts = [(slot.kind, slot.holder[slot.key]) for slot in slots.of_answer({"content": delta["content"]}, 0)]
    if others := [part for part in delta["content"] if "text" not in part and "thinking" not in part]:
        delta["content_parts"] = others
    if thinking := "".join(text for kind, text in texts if kind == "reasoning"):
        delta["reasoning_content"] = thinking
    delta["content"] = "".join(text for kind, text in texts if kind == "text")
    return True


class ChunkShape:
    """Remembers what the helper has been given. Each private method returns whether it changed anything."""

    def __init__(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._choices = 0  # how many the helper knows
        self._calls: set[tuple[int, int]] = set()  # by choice and index
        self._identified: set[tuple[int, int]] = set()
        self._lengths: dict[int, int] = {}  # of each list that the helper holds, by a hash of its place
        self._details: defaultdict[int, Details] = defaultdict(Details)  # by choice
        self._labels: dict[int, Json] = {}  # by choice, those of its latest detail

    def repair(self, edit: Edit) -> None:
        """Call this on a chunk that has had every other repair."""
        chunk = edit.event
        changed = chunk.get("object") != CHUNK
        if changed and _is_filter_result(chunk):
            return
        chunk["object"] = self._envelope.fields["object"] = CHUNK
        for choice in chunk["choices"]:
            changed |= self._repair_choice(edit, choice)
        if changed:
            edit.note_change("shape", "chunk_shape")

    def _repair_choice(self, edit: Edit, choice: Json) -> bool:
        delta, index = choice["delta"], choice["index"]
        skipped = range(self._choices, index)
        edit.before += [self._envelope.chunk(missing, {"role": "assistant"}) for missing in skipped]
        has_odd_logprobs = not isinstance(choice.get("logprobs"), dict | None)  # the helper looks inside it
        if has_odd_logprobs:
            choice["logprobs"] = None
        changed = _flatten_content(delta) | self._number_details(edit, delta, index)
        has_list = any(type(value) is list and not _is_indexed(value) for value in delta.values())
        if index >= self._choices or has_list:
            edit.run = None  # the same delta again would be changed in another way
        return self._repair_delta(delta, index) or changed or bool(skipped) or has_odd_logprobs

    def _number_details(self, edit: Edit, delta: Json, choice: int) -> bool:
        """Give the pieces of one entry of `reasoning_details` one index, and each of its labels once."""
        changed = False
        for piece in objects(delta.get("reasoning_details")):
            before, details = dict(piece), self._details[choice]
            if details.begins_another(piece):
                self._labels[choice] = {}
            labels = self._labels[choice]
            for key in piece.keys() & _LABELS_OF_A_DETAIL:
                if piece[key] == labels.get(key):
                    del piece[key]
                elif piece[key]:
                    labels[key], edit.run = piece[key], None
            piece["index"] = details.count - 1
            changed |= piece != before
        return changed

    def _repair_delta(self, delta: Json, choice: int) -> bool:
        changed = False
        if choice >= self._choices:
            self._choices = choice + 1
            if not delta.get("role"):
                delta["role"], changed = "assistant", True
        elif delta.get("role"):
            del delta["role"]
            changed = True
        for call in objects(delta.get("tool_calls")):
            changed |= self._repair_call(call, (choice, call["index"]))
        return self._index_lists(delta, choice) or changed

    def _repair_call(self, call: Json, key: tuple[int, int]) -> bool:
        before = dict(call)
        if key not in self._calls and not call.get("type"):
            call["type"] = "custom" if "custom" in call else "function"
        elif not call.get("type", True):  # it would replace the call's type
            del call["type"]
        if call.get("function") is None and "custom" not in call:
            call["function"] = {}
        if call.get("id") and key in self._identified:
            del call["id"]
        elif call.get("id"):
            self._identified.add(key)
        self._calls.add(key)
        return call != before

    def _index_lists(self, holder: Json, place: int) -> bool:
        changed = False
        for key, value in holder.items():
            if type(value) is dict:
                changed |= self._index_lists(value, hash((place, key)))
            elif type(value) is list and value:
                changed |= self._index_entries(objects(value), hash((place, key)))
        return changed

    def _index_entries(self, entries: list[Json], place: int) -> bool:
        """The helper takes a first list as it is. After that, an entry without an index is given the next one."""
        length, changed = self._lengths.get(place, 0), False
        needs_indexes = length > 0 or any("index" in entry for entry in entries)
        for entry in entries:
            if is_index(entry.get("index")):
                changed |= self._index_lists(entry, hash((place, min(entry["index"], length))))
                length += entry["index"] >= length
                continue
            if needs_indexes:
                entry["index"], changed = length, True
            length += 1
        if place in self._lengths or len(self._lengths) < MOST_OF_A_KIND:
            self._lengths[place] = length
        return changed

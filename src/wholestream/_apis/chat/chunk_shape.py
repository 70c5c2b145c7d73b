"""`chunk_shape`: change what is legal in a chunk, but breaks the SDK's `.stream()` helper.

The helper skips a chunk with another `object`, and takes a choice's index for its position. It joins the strings
that deltas repeat, and merges two lists by the `index` of their entries.
"""

from collections import defaultdict

from wholestream._apis.chat import slots
from wholestream._apis.chat.chunks import CHUNK
from wholestream._apis.chat.cursors import DetailCursor
from wholestream._apis.choices.chunks import Envelope, is_idle
from wholestream._apis.edit import Edit
from wholestream._model.json import Json, is_index, obj, objects
from wholestream._model.limits import MOST_OF_A_KIND

_LABELS_OF_A_DETAIL = ("id", "format", "signature")


def _is_filter_result(chunk: Json) -> bool:
    """Whether a chunk may be one of Azure's filter results. Those have no `object`, so that the helper skips them."""
    return is_idle(chunk) and not any(choice["delta"].get("role") for choice in chunk["choices"])


def _is_indexed(entries: list[object]) -> bool:
    """Whether the helper merges this list as it is, however often it comes."""
    for entry in map(obj, entries):
        if not is_index(entry.get("index")):
            return False
        if any(type(value) is list for value in entry.values()):
            return False
    return True


def _flatten_content(delta: Json) -> bool:
    """Turn a list of parts into strings, and return whether there was one.

    Mistral and Databricks send parts, and then strings. The helper drops every string that follows a list.
    """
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
        self._choice_count = 0  # how many the helper knows
        self._calls: set[tuple[int, int]] = set()  # by choice and index
        self._identified: set[tuple[int, int]] = set()  # the calls whose id has gone out
        self._lengths: dict[int, int] = {}  # of each list that the helper holds, by a hash of its place
        self._details: defaultdict[int, DetailCursor] = defaultdict(DetailCursor)  # by choice
        self._labels: dict[int, Json] = {}  # by choice, those of its latest detail

    def repair(self, edit: Edit) -> None:
        """Fit a chunk to the helper. Call this once it has had every other repair."""
        chunk = edit.event
        changed = chunk.get("object") != CHUNK
        if changed and _is_filter_result(chunk):
            return
        chunk["object"] = CHUNK
        self._envelope.fields["object"] = CHUNK
        for choice in chunk["choices"]:
            if self._repair_choice(edit, choice):
                changed = True
        if changed:
            edit.note_change("shape", "chunk_shape")

    def _repair_choice(self, edit: Edit, choice: Json) -> bool:
        delta = choice["delta"]
        index = choice["index"]
        changed = False
        for skipped in range(self._choice_count, index):
            edit.before.append(self._envelope.chunk(skipped, {"role": "assistant"}))
            changed = True
        if not isinstance(choice.get("logprobs"), dict | None):  # the helper looks inside it
            choice["logprobs"] = None
            changed = True
        if _flatten_content(delta):
            changed = True
        if self._number_details(edit, delta, index):
            changed = True

        has_list = any(type(value) is list and not _is_indexed(value) for value in delta.values())
        if index >= self._choice_count or has_list:
            edit.run = None  # the same delta again would be changed in another way
        if self._repair_delta(delta, index):
            changed = True
        return changed

    def _number_details(self, edit: Edit, delta: Json, choice: int) -> bool:
        """Give the pieces of one entry of `reasoning_details` one index, and each of its labels once."""
        changed = False
        for piece in objects(delta.get("reasoning_details")):
            before = dict(piece)
            cursor = self._details[choice]
            if cursor.begins_another(piece):
                self._labels[choice] = {}
            labels = self._labels[choice]
            for key in piece.keys() & _LABELS_OF_A_DETAIL:
                if piece[key] == labels.get(key):
                    del piece[key]
                elif piece[key]:
                    labels[key] = piece[key]
                    edit.run = None  # the same delta again would lose this label
            piece["index"] = cursor.count - 1
            if piece != before:
                changed = True
        return changed

    def _repair_delta(self, delta: Json, choice: int) -> bool:
        """Give a choice its role once, and put its calls and its lists right."""
        changed = False
        if choice >= self._choice_count:
            self._choice_count = choice + 1
            if not delta.get("role"):
                delta["role"] = "assistant"
                changed = True
        elif delta.get("role"):
            del delta["role"]
            changed = True
        for call in objects(delta.get("tool_calls")):
            if self._repair_call(call, (choice, call["index"])):
                changed = True
        if self._index_lists(delta, choice):
            changed = True
        return changed

    def _repair_call(self, call: Json, key: tuple[int, int]) -> bool:
        """Give a call its type and its id once, and each of its pieces a `function`."""
        before = dict(call)
        if key not in self._calls and not call.get("type"):
            call["type"] = "custom" if "custom" in call else "function"
        elif "type" in call and not call["type"]:  # it would replace the call's type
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
        """Index the entries of every list inside an object. `place` is a hash of the way to that object."""
        changed = False
        for key, value in holder.items():
            if type(value) is dict:
                has_changed = self._index_lists(value, hash((place, key)))
            elif type(value) is list and value:
                has_changed = self._index_entries(objects(value), hash((place, key)))
            else:
                continue
            if has_changed:
                changed = True
        return changed

    def _index_entries(self, entries: list[Json], place: int) -> bool:
        """Give an entry without an index the next one. Only a first list needs none: the helper takes it as it is."""
        length = self._lengths.get(place, 0)
        needs_indexes = length > 0 or any("index" in entry for entry in entries)
        changed = False
        for entry in entries:
            index = entry.get("index")
            if is_index(index):
                position = min(index, length)  # the helper appends an entry whose index is past the end
                if self._index_lists(entry, hash((place, position))):
                    changed = True
                if index >= length:
                    length += 1
            else:
                if needs_indexes:
                    entry["index"] = length
                    changed = True
                length += 1
        if place in self._lengths or len(self._lengths) < MOST_OF_A_KIND:
            self._lengths[place] = length
        return changed

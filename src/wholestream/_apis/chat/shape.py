"""`chunk_shape`: change what is legal in a chunk, but breaks the SDK's `.stream()` helper.

The helper skips a chunk with another `object`, and takes a choice's index for its position. It joins the strings
that deltas repeat, and merges two lists by the `index` of their entries.
"""

from wholestream._apis.chat.events import CHUNK
from wholestream._apis.chat.repair import ChatRepairer
from wholestream._apis.choices.events import is_idle
from wholestream._apis.edit import Edit
from wholestream._model.json import Json, is_index, obj, objects
from wholestream._model.limits import MOST_OF_A_KIND
from wholestream._model.options import Options


def repairer_for(options: Options) -> ChatRepairer:
    return ShapingRepairer(options) if "chunk_shape" in options["fix"] else ChatRepairer(options)


class ShapingRepairer(ChatRepairer):
    """Repairs each chunk as usual, and then its shape."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._shape = ChunkShape()

    def _repair(self, edit: Edit) -> None:
        super()._repair(edit)
        event, shape = edit.event, self._shape
        changed = event.get("object") != CHUNK
        if changed and _is_filter_result(event):
            return
        event["object"] = self._envelope["object"] = CHUNK
        for choice in event["choices"]:
            for missing in range(shape.choices, choice["index"]):
                edit.before.append(self._chunk(missing, {"role": "assistant"}))
                changed = True
            if not isinstance(choice.get("logprobs"), dict | None):  # the helper looks inside it
                choice["logprobs"], changed = None, True
            delta = choice["delta"]
            has_list = any(type(value) is list and not _is_indexed(value) for value in delta.values())
            if choice["index"] >= shape.choices or has_list:
                edit.run = None  # the same delta again would be changed in another way
            changed |= shape.repair_delta(delta, choice["index"])
        if changed:
            self._note_change(edit, "shape", "chunk_shape")


def _is_filter_result(chunk: Json) -> bool:
    """Azure sends these in chunks without an `object`, which the helper skips on purpose."""
    return is_idle(chunk) and not any(choice["delta"].get("role") for choice in chunk["choices"])


def _is_indexed(entries: list[object]) -> bool:
    """Whether the helper merges this list as it is, however often it comes."""
    return all(is_index(obj(entry).get("index")) and list not in map(type, obj(entry).values()) for entry in entries)


class ChunkShape:
    """Remembers what the helper has been given. Each method returns whether it changed anything."""

    def __init__(self) -> None:
        self.choices = 0  # how many the helper knows
        self._calls: set[tuple[int, int]] = set()  # by choice and index
        self._identified: set[tuple[int, int]] = set()
        self._lengths: dict[int, int] = {}  # of each list that the helper holds, by a hash of its place

    def repair_delta(self, delta: Json, choice: int) -> bool:
        changed = False
        if choice >= self.choices:
            self.choices = choice + 1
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

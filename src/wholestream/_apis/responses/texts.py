"""The rules that repair the characters of a text: in its deltas, and in the events that state it whole.

Both get the same repairs, so that `proof.py` can hold one against the other.
"""

from wholestream._apis.channels import Channels
from wholestream._apis.edit import Edit, Slot
from wholestream._apis.responses.events import CHECKED, KINDS, Statement, channel_name, statements, statements_in
from wholestream._apis.responses.items import Item
from wholestream._apis.responses.state import State
from wholestream._model.events import Run
from wholestream._model.json import Json, copy_fields, obj, objects, string

_ADDRESS = ("type", "sequence_number", "item_id", "output_index", "content_index", "summary_index", "command_index")


def take_delta(state: State, edit: Edit, item: Item | None, stem: str, part: int) -> None:
    """Repair a delta, keep it for the proof, and say whether the fast path can take the next."""
    event = edit.event
    is_plain = not state.channels.must_see(edit)
    if not is_plain:
        for slot in _slots_of(event, stem, state.strays.of(event), part):
            state.channels.repair(edit, slot)

    delta = string(event.get("delta"))
    run = Run(delta)
    if item and stem in CHECKED:
        text = state.text_of(item, stem, part)
        text.add(delta)
        run.keep = (text.kept.add,)
    if is_plain and delta and not event.get("logprobs"):
        edit.run = state.numbers.numbered(run, event.get("sequence_number"))


def _slots_of(event: Json, stem: str, group: int, part: int) -> list[Slot]:
    """A delta is a text, or an object of texts such as a shell command's `stdout` and `stderr`."""
    delta = event.get("delta")
    name = channel_name(group, stem, part)
    address: Json = copy_fields(event, *_ADDRESS)
    if "logprobs" in event:
        address["logprobs"] = []
    if isinstance(delta, str):
        return [Slot(event, "delta", KINDS.get(stem, "input"), group, name, lambda text: address | {"delta": text})]

    def nested(key: str) -> Slot:
        return Slot(obj(delta), key, "input", group, f"{name}.{key}", lambda text: address | {"delta": {key: text}})

    keys = [key for key, value in obj(delta).items() if isinstance(value, str)]
    # A key becomes part of a channel's name, which goes into the log.
    return [nested(key) for key in keys if key.isascii() and key.isidentifier() and len(key) < 80]


def end_texts(state: State, edit: Edit, stem: str, part: int) -> None:
    """A `done` event ends a text, a part or an item. What their channels hold goes out before it."""
    if not state.channels.must_see(edit):
        return
    event = edit.event
    group = state.strays.of(event)
    if stem == "output_item":
        state.channels.close(edit, group)
    else:
        stems = [stem]
        if "part" in event:  # the end of a part ends whichever text it holds
            stems.extend(KINDS)
        state.channels.close(edit, group, tuple(channel_name(group, name, part) for name in stems))
    state.channels.deliver(edit)
    _repair_statements(state.channels, edit, statements(event, stem))


def end_all_texts(channels: Channels, edit: Edit, response: Json) -> None:
    """The final event, or an unstreamed reply, ends every text. What the channels hold goes out before it."""
    if not channels.must_see(edit):
        return
    channels.close_all(edit)
    channels.deliver(edit)
    for item in objects(response.get("output")):
        _repair_statements(channels, edit, statements_in(item))


def _repair_statements(channels: Channels, edit: Edit, stated: list[Statement]) -> None:
    for holder, key, stem in stated:
        channels.repair_whole(edit, holder, key, KINDS[stem])

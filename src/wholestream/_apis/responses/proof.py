"""The rules that hold a text's deltas against the events that state it whole.

A text is stated up to four times: when it ends, and when its part, its item and the response end. So this is the one
API in which a lost or repeated delta can be proved. No SDK looks.
"""

from wholestream._apis.edit import Edit
from wholestream._apis.responses.events import (
    CALL_TYPES,
    CHECKED,
    MESSAGE_PARTS,
    TEXTS,
    Statement,
    channel_name,
    stated_text,
    statements,
)
from wholestream._apis.responses.items import Item
from wholestream._apis.responses.opening import announce
from wholestream._apis.responses.placing import open_part
from wholestream._apis.responses.state import State
from wholestream._model.errors import MalformedError
from wholestream._model.json import Json
from wholestream._text.arguments import say_the_same


def check_text(state: State, edit: Edit, item: Item, stem: str, part: int) -> None:
    """Check the `done` event of a text or of a part. A part may be closed, and then go on."""
    for holder, key, name in statements(edit.event, stem):
        if not _is_checked(item, name):
            continue
        text = state.text_of(item, name, part)
        whole = holder[key]
        if not whole or text.is_closed:
            continue
        said = text.kept.get()
        if said is not None:  # or else it was too much to keep
            _compare(state, edit, item, name, part, said[text.checked :], whole)
            text.close()


def check_item(state: State, edit: Edit, item: Item, stated: list[Statement]) -> None:
    """Check an item that is stated whole. It may be cut into other parts than its deltas were, so they are joined."""
    wholes: dict[str, str] = {}
    for holder, key, stem in stated:
        if _is_checked(item, stem):
            wholes[stem] = wholes.get(stem, "") + holder[key]
    for stem, whole in wholes.items():
        parts = sorted(part for name, part in item.texts if name == stem)
        said = [item.texts[stem, part].kept.get() for part in parts]
        if None not in said:
            last_part = parts[-1] if parts else None
            _compare(state, edit, item, stem, last_part, "".join(filter(None, said)), whole)


def check_closed_item(edit: Edit, item: Item, fields: Json) -> None:
    """Check the final event's item against that of `output_item.done`. It is too late for a delta."""
    if not item.fields or item.differs:
        return
    if not say_the_same(stated_text(item.fields).strip(), stated_text(fields).strip()):
        item.differs = True
        edit.note("text_mismatch", channel_name(item.index, CALL_TYPES.get(item.type, "output_text"), 0))


def _is_checked(item: Item, stem: str) -> bool:
    return stem in CHECKED and TEXTS[stem].item == item.type


def _compare(state: State, edit: Edit, item: Item, stem: str, part: int | None, said: str, whole: str) -> None:
    """Hold what the deltas have `said` against the `whole` text that a closing event states."""
    if said == whole or item.lacks_start or item.differs or state.channels.budget.is_spent:
        return
    numbers_broke = state.numbers.breaks > item.breaks_before
    if whole.startswith(said):
        # It is legal to send a call or reasoning without any delta. Only the answer is always expected in them.
        lacks_deltas = stem in MESSAGE_PARTS or (item.is_announced and (said or numbers_broke))
        if lacks_deltas:
            _deliver_rest(state, edit, item, stem, part, whole[len(said) :])
        return
    channel = channel_name(item.index, stem, part or 0)
    item.differs = True
    edit.note("text_mismatch", channel)
    if numbers_broke:  # without that, it may be the closing event that is wrong
        raise MalformedError(
            f"a delta of {channel} was lost or repeated: the deltas differ from the closing text, "
            "and the sequence numbers are broken"
        )


def _deliver_rest(state: State, edit: Edit, item: Item, stem: str, part: int | None, rest: str) -> None:
    """Send as a delta what only a closing event has, since a loop over the deltas would miss it.

    See the case `protocol/responses-tail-only-in-done`.
    """
    if not item.is_announced:
        announce(state, edit, item, item.fields or {"type": item.type})
    has_part = part is not None and part < len(item.parts) and item.parts[part] == stem
    if stem in MESSAGE_PARTS and not has_part:
        if not item.parts or item.parts[-1] != stem:
            open_part(state, edit, item, stem)
        part = len(item.parts) - 1
    deliver_text(state, edit, item, stem, part or 0, rest)
    edit.note("missing_text", channel_name(item.index, stem, part or 0))


def deliver_text(state: State, edit: Edit, item: Item, stem: str, part: int, text: str) -> None:
    """Send a delta of our own."""
    fields: Json = item.address(part) | {"delta": text}
    if stem == "output_text":
        fields["logprobs"] = []
    edit.before.append(state.own_event(f"{stem}.delta", fields))
    state.text_of(item, stem, part).kept.add(text)

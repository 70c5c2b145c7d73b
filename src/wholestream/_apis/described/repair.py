"""Repair a described API's stream: its texts, and what only its end shows. No event is added, dropped or moved."""

from wholestream._apis.calls import CallIds, has_broken_arguments, is_failed_call
from wholestream._apis.channels import Channels
from wholestream._apis.described.contents import Call, Contents, Description, arguments_name
from wholestream._apis.edit import Edit, Slot
from wholestream._apis.repairer import Rules
from wholestream._model.events import Run
from wholestream._model.limits import KeptText, check_room
from wholestream._model.options import Options
from wholestream._model.request import Request


class DescribedRules(Rules):
    """Follows the calls, and whether the reply has ended."""

    def __init__(self, description: Description, options: Options, request: Request) -> None:
        self.channels = Channels(options)
        self._description = description
        self._reason = ""
        self._had_final_event = False
        self._calls = _Calls(self.channels)

    def repair(self, edit: Edit) -> None:
        contents = self._description.contents_of(edit)
        for call in contents.calls:
            self._calls.begin(call)
        is_plain = not self.channels.must_see(edit)
        if not is_plain:
            self._repair_texts(edit, contents)
        kept = [self._calls.add_piece(slot.group, slot.holder[slot.key]) for slot in _arguments_in(contents)]
        self._follow_end(edit, contents)
        if is_plain and len(contents.texts) == 1 and not contents.has_more_than_text:
            slot = contents.texts[0]
            edit.run = Run(slot.holder[slot.key], keep=tuple(text.add for text in kept if text))

    def repair_reply(self, edit: Edit) -> None:
        for holder, key, kind in self._description.texts_of_reply(edit.event):
            self.channels.repair_whole(edit, holder, key, kind)

    def has_ended(self) -> bool:
        return bool(self._reason)

    def stopped_normally(self) -> bool:
        return self._reason == "stop"

    def had_final_event(self) -> bool:
        return self._had_final_event

    def _repair_texts(self, edit: Edit, contents: Contents) -> None:
        for slot in contents.texts:
            self.channels.repair(edit, slot)
        if contents.stops is not None:
            self.channels.close(edit, contents.stops)
        if contents.reason:
            for slot in contents.texts:
                self.channels.close(edit, slot.group, ending=contents.texts)
            self.channels.close_all(edit)
        self.channels.deliver(edit)

    def _follow_end(self, edit: Edit, contents: Contents) -> None:
        edit.failure = contents.failure
        if contents.reason:
            if not self._reason and self._calls.are_broken_after(contents.reason):
                edit.note("broken_call")
            self._reason = contents.reason[:100]
        elif contents.texts or contents.calls or contents.starts is not None:
            self._reason = ""  # google-genai goes on with a long reply in a second request
        self._had_final_event = bool(self._reason) and (contents.is_final or self._had_final_event)


class _Calls:
    """Keeps enough of each call to tell, at the end, whether the app can run it and answer it."""

    def __init__(self, channels: Channels) -> None:
        self._channels = channels
        self._ids = CallIds()
        self._all: list[KeptText] = []  # the arguments of each
        self._by_block: dict[int | None, KeptText] = {}
        self._starts_broken = False  # one of them does

    def begin(self, call: Call) -> None:
        name = arguments_name(call.block) if call.block is not None else f"tool_calls[{len(self._all)}]"
        self._by_block[call.block] = kept = self._channels.keep(name, "tool calls")
        check_room(self._all, "tool calls")
        self._all.append(kept)
        can_be_answered = call.id is None or self._ids.claim(call.id)
        is_sound = call.name and can_be_answered and not has_broken_arguments(call.arguments)
        self._starts_broken |= call.is_apps and not is_sound

    def add_piece(self, block: int, text: str) -> KeptText | None:
        if kept := self._by_block.get(block):
            kept.add(text)
        else:
            self._starts_broken = True  # its start is lost, and with it its name
        return kept

    def are_broken_after(self, reason: str) -> bool:
        """After a limit or a filter, a call may well be incomplete."""
        if reason not in ("stop", "tool_calls"):
            return is_failed_call(reason)
        is_missing = reason == "tool_calls" and not self._all
        return is_missing or self._starts_broken or any(map(has_broken_arguments, self._all))


def _arguments_in(contents: Contents) -> list[Slot]:
    return [slot for slot in contents.texts if slot.kind == "arguments"]

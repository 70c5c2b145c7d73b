"""Repair a generic API's stream: its texts, and what only its end shows. No event is added, dropped or moved."""

from wholestream._apis.calls import CallIds, CallRecord, Calls, HalfCall, Progress
from wholestream._apis.channels import Channels
from wholestream._apis.edit import Edit
from wholestream._apis.generic.contents import ApiFormat, CallStart, Contents, arguments_name
from wholestream._apis.rules import Rules
from wholestream._model import finish_reasons
from wholestream._model.events import Run
from wholestream._model.limits import check_room
from wholestream._model.options import Options
from wholestream._model.request import Request


class GenericRules(Rules):
    """Follows the calls, and whether the reply has ended."""

    def __init__(self, api_format: ApiFormat, options: Options, request: Request) -> None:
        self.channels = Channels(options)
        self._format = api_format
        self._reason = ""
        self._had_final_event = False
        self._calls = Calls()
        self._call_ids = CallIds()
        self._call_of_block: dict[int, CallRecord | None] = {}  # `None` for a call that the server runs

    def repair(self, edit: Edit) -> None:
        contents = self._format.contents_of(edit)
        for start in contents.calls:
            self._begin_call(start)
        is_plain = not self.channels.must_see(edit)
        if not is_plain:
            self._repair_texts(edit, contents)
        call = self._follow_texts(contents)
        self._follow_end(edit, contents)
        if is_plain and len(contents.texts) == 1 and not contents.has_more_than_text:
            # The next events will likely differ only in their text, so the fast path may take them.
            slot = contents.texts[0]
            keep = (call.arguments.add,) if call else ()
            edit.run = Run(slot.holder[slot.key], keep=keep)

    def repair_reply(self, edit: Edit) -> None:
        for holder, key, kind in self._format.texts_of_reply(edit.event):
            self.channels.repair_whole(edit, holder, key, kind)

    def has_ended(self) -> bool:
        return bool(self._reason)

    def owes_answer(self) -> bool:
        return bool(self._reason) and not finish_reasons.excuses_empty_reply(self._reason)

    def half_call(self) -> HalfCall | None:
        return self._calls.half_call(self._reason)

    def had_final_event(self) -> bool:
        return self._had_final_event

    def _repair_texts(self, edit: Edit, contents: Contents) -> None:
        for slot in contents.texts:
            self.channels.repair(edit, slot)
        if contents.stopped_block is not None:
            self.channels.close(edit, contents.stopped_block)
        if contents.reason:
            for slot in contents.texts:
                self.channels.close(edit, slot.group, ending=contents.texts)
            self.channels.close_all(edit)
        self.channels.deliver(edit)

    def _follow_end(self, edit: Edit, contents: Contents) -> None:
        edit.failure = contents.failure
        if contents.reason:
            if not self._reason:
                edit.faults += self._calls.faults(contents.reason)
            self._reason = contents.reason[:100]
        elif contents.texts or contents.calls or contents.started_block is not None:
            self._reason = ""  # google-genai goes on with a long reply in a second request

        if not self._reason:
            self._had_final_event = False
        elif contents.is_final:
            self._had_final_event = True

    def _begin_call(self, start: CallStart) -> None:
        if not start.is_for_app:
            self._remember_call(start.block, None)
            self._calls.has_servers_call = True
            self._calls.move_on()
            return
        call = self._new_call(start.block)
        self._remember_call(start.block, call)
        call.name_it(start.name)
        call.can_be_answered = start.id is None or self._call_ids.claim(start.id)
        call.give(start.arguments)
        if start.block is None:
            call.stop(Progress.FINISHED)

    def _remember_call(self, block: int | None, call: CallRecord | None) -> None:
        if block is not None:
            check_room(self._call_of_block, "tool calls")
            self._call_of_block[block] = call

    def _new_call(self, block: int | None) -> CallRecord:
        name = f"tool_calls[{len(self._calls.all)}]"
        if block is not None:
            name = arguments_name(block)
        call = CallRecord(self.channels.keep(name, "tool calls"))
        self._calls.begin(call)
        return call

    def _follow_texts(self, contents: Contents) -> CallRecord | None:
        """Give each call its arguments. Returns the call that the event's last text belongs to, if any."""
        call = None
        if contents.started_block is not None:
            self._calls.move_on()
        for slot in contents.texts:
            if slot.kind != "arguments":
                self._calls.move_on()
                continue
            if slot.group not in self._call_of_block:  # its start is lost, and a call without a name is reported
                self._call_of_block[slot.group] = self._new_call(slot.group)
            call = self._call_of_block[slot.group]
            if call:
                self._calls.add(call, slot.holder[slot.key])
        return call

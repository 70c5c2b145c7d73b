"""The rules for the tool calls of a chat stream. `calls.py` has their state."""

from collections import defaultdict
from collections.abc import Container

from wholestream._apis.calls import has_broken_arguments, is_failed_call, made_up_id
from wholestream._apis.channels import Channels
from wholestream._apis.chat import slots
from wholestream._apis.chat.calls import Call, Calls
from wholestream._apis.chat.events import function_of
from wholestream._apis.choices.envelope import Envelope
from wholestream._apis.edit import Edit
from wholestream._model.json import Json, is_index, obj, objects, string
from wholestream._model.report import Fault

_CUT_SHORT = ("length", "content_filter")  # after these, a call may well be incomplete


class CallRules:
    """Follows every choice's calls, and gives each piece the index of its call."""

    def __init__(self, channels: Channels, envelope: Envelope, *, fixes: bool) -> None:
        self._channels = channels
        self._envelope = envelope
        self._fixes = fixes  # the fix `tool_calls` is on
        self._calls: defaultdict[int, Calls] = defaultdict(Calls)  # by choice
        self._legacy_calls: dict[int, Call] = {}  # before `tool_calls` there was one `function_call`, with no id
        self._failed: set[int] = set()  # the choices whose finish reason says that a call has failed

    def call_of(self, piece: Json, choice: int) -> Call:
        """The call of a piece that has been repaired."""
        call: Call = self._calls[choice].all[piece["index"]]
        return call

    def repair(self, edit: Edit, delta: Json, choice: int) -> None:
        for piece in objects(delta.get("tool_calls")):
            self._repair_piece(edit, piece, choice)
        if function := obj(delta.get("function_call")):
            if choice not in self._legacy_calls:
                self._legacy_calls[choice] = Call(0, self._channels.keep(slots.function_call_name(choice)))
            _name_once(edit, function, self._legacy_calls[choice])

    def keep_arguments(self, delta: Json, choice: int) -> None:
        """Call this once the delta's text has been repaired."""
        for piece in objects(delta.get("tool_calls")):
            self.call_of(piece, choice).arguments.add(string(obj(piece.get("function")).get("arguments")))
        if function := obj(delta.get("function_call")):
            self._legacy_calls[choice].arguments.add(string(function.get("arguments")))

    def finish(self, edit: Edit, choice: Json, index: int) -> None:
        """Call this on a choice that has a finish reason, once its arguments are kept."""
        reasons = choice["finish_reason"], choice.get("native_finish_reason")  # OpenRouter says `stop` in the first
        if any(map(is_failed_call, reasons)):
            self._failed.add(index)
        elif self._fixes and choice["finish_reason"] in ("stop", "tool_calls"):
            self._supply_arguments(edit, choice["delta"], index)

    def _supply_arguments(self, edit: Edit, delta: Json, choice: int) -> None:
        """A call without arguments is legal, but an app's `json.loads` fails on the empty text."""
        in_chunk = {piece["index"]: piece for piece in objects(delta.get("tool_calls"))}
        for call in self._calls[choice].all:
            if not call.lacks_arguments:
                continue
            call.arguments.add("{}")
            edit.note("tool_calls", slots.call_name(choice, call.index))
            if piece := in_chunk.get(call.index):
                edit.set(piece, "function", function_of(piece) | {"arguments": "{}"})
            else:
                piece = {"index": call.index, "function": {"arguments": "{}"}}
                edit.before.append(self._envelope.chunk(choice, {"tool_calls": [piece]}))

    def stop_midway(self, finished: Container[int]) -> bool:
        """Whether a choice that has not finished has a call with half of its arguments."""
        calls = [(choice, call) for choice, calls in self._calls.items() for call in calls.all]
        calls += self._legacy_calls.items()
        return any(choice not in finished and call.is_unfinished for choice, call in calls)

    def faults_of(self, choice: int, reason: str | None) -> list[Fault]:
        """A router turns `length` into `tool_calls`, and the app would run half a call. It can only be reported."""
        if reason in _CUT_SHORT or (reason == "stop" and not (self._calls or self._legacy_calls or self._failed)):
            return []
        calls = self._calls[choice].all if choice in self._calls else []
        legacy = self._legacy_calls.get(choice)
        channels: list[str | None] = [slots.call_name(choice, call.index) for call in calls if call.is_broken]
        if legacy and has_broken_arguments(legacy.arguments):
            channels.append(slots.function_call_name(choice))
        elif choice in self._failed or (reason in ("tool_calls", "function_call") and not (calls or legacy)):
            channels.append(None)
        return [("broken_call", channel) for channel in channels]

    def _repair_piece(self, edit: Edit, piece: Json, choice: int) -> None:
        """Servers leave out a call's index, use one for several calls, or count from 1.

        The SDK's helper, and any loop that keeps its calls in a list, then merges two calls or crashes.
        """
        calls, function = self._calls[choice], function_of(piece)
        sent, call_id, name = piece.get("index"), string(piece.get("id")), string(function.get("name"))
        call = calls.find(sent, call_id, name)
        if call is None:
            arguments = self._channels.keep(slots.call_name(choice, len(calls.all)), "tool calls")
            call = Call(len(calls.all), arguments, takes_json="custom" not in piece)
        calls.add_piece(call, sent, call_id)
        if not is_index(sent) or calls.is_shared(sent):
            edit.supply(piece, "index", call.index)
        else:
            edit.put_right(piece, "index", call.index)
        _name_once(edit, function, call)
        if self._fixes:
            self._supply_id(edit, piece, call, choice, name)

    def _supply_id(self, edit: Edit, piece: Json, call: Call, choice: int, name: str) -> None:
        """The app cannot answer a call without an id of its own. A later one would be joined to ours."""
        if call.id_is_ours and string(piece.get("id")):
            edit.set(piece, "id", None)
        elif not call.can_be_answered:
            call.id_is_ours = True
            edit.supply(piece, "id", made_up_id(self._envelope.fields, choice, call.index, name), "tool_calls")


def _name_once(edit: Edit, function: Json, call: Call) -> None:
    """Some servers repeat the name in every piece. The SDK's helper, and most loops, would join the copies."""
    name = string(function.get("name"))
    if name and hash(name) == call.name:
        del function["name"]
        edit.note_change("repeated name")
    elif name:
        call.name = hash(name)

"""Repair the tool calls of a chat stream. They are judged in `_apis/calls.py`, as every API's are.

A call comes in pieces, and only their `index` says which belong together. But a server may count from 1 (the case
`protocol/call-index-from-one`), leave the index out (`test_pieces_without_an_index_find_their_call_by_id`), or use one
for several calls (`test_pieces_under_a_reused_index_follow_the_latest_call`). The SDK's helper, and any loop that keeps
its calls in a list, then merges two calls or crashes. So `CallNumbers` finds the call of each piece, and `CallRules`
writes that call's number into the piece.
"""

from collections import defaultdict
from collections.abc import Container, Mapping
from typing import Any

import msgspec

from wholestream._apis.calls import CallRecord, Calls, HalfCall, made_up_id
from wholestream._apis.channels import Channels
from wholestream._apis.chat import slots
from wholestream._apis.chat.chunks import function_of
from wholestream._apis.chat.cursors import begins_result
from wholestream._apis.choices.chunks import Envelope
from wholestream._apis.edit import Edit
from wholestream._model import finish_reasons
from wholestream._model.json import Json, is_index, obj, objects, string
from wholestream._model.repairs import Fault


class NumberedCall(msgspec.Struct, eq=False):
    """One call so far. Ids and names are kept as hashes, since a server can make them any length."""

    index: int
    record: CallRecord
    pieces: int = 0
    name_hash: int | None = None  # of the latest piece of its name
    has_id: bool = False
    id_is_ours: bool = False


class CallNumbers:
    """One choice's calls, numbered from 0 in the order in which they began, whatever the server's indexes are."""

    def __init__(self) -> None:
        self.all: list[NumberedCall] = []
        self._by_sent: dict[int, NumberedCall] = {}  # by the server's index, the latest call that used it
        self._in_message: dict[tuple[int | None, int], NumberedCall] = {}  # by that index (None for any) and an id
        self._by_id: dict[int, NumberedCall] = {}
        self._shared: set[int] = set()
        self._latest: NumberedCall | None = None

    def find(self, sent: Any, call_id: str, name: str) -> NumberedCall | None:
        """The call that a piece continues, or `None` if it begins one. `sent` is the piece's `index`."""
        if not is_index(sent):
            sent = None
        if call_id:
            call = self._in_message.get((sent, hash(call_id)))
            if call:
                return call
        if sent is None and name:
            return None
        if sent is None:
            return self._latest
        call = self._by_sent.get(sent)
        # A new id alone is no new call, since a server may make one up for every piece. A new call also has a name.
        if call and name and call_id and call.has_id:
            return None
        return call

    def begin_message(self) -> None:
        """Number the next call 0 again. The earlier ones can still be found by their ids."""
        self.all = []
        self._by_sent = {}
        self._in_message = {}
        self._shared = set()
        self._latest = None

    def find_by_id(self, call_id: str) -> NumberedCall | None:
        return self._by_id.get(hash(call_id))

    def is_shared(self, sent: int) -> bool:
        """Whether the server has used this index for more than one call."""
        return sent in self._shared

    def add_piece(self, call: NumberedCall, sent: Any, call_id: str) -> None:
        if not is_index(sent):
            sent = None
        if not call.pieces:
            self.all.append(call)
        call.pieces += 1
        if call_id and not call.has_id:
            call.has_id = True
            if not self.find_by_id(call_id):
                call.record.can_be_answered = True
            self._in_message[sent, hash(call_id)] = call
            self._in_message[None, hash(call_id)] = call
            self._by_id[hash(call_id)] = call
        if sent is not None:
            if self._by_sent.get(sent, call) is not call:
                self._shared.add(sent)
            self._by_sent[sent] = call
        self._latest = call


class CallRules:
    """Follows every choice's calls, and gives each piece the index of its call."""

    def __init__(self, channels: Channels, envelope: Envelope, *, fixes: bool) -> None:
        self._channels = channels
        self._envelope = envelope
        self._fixes = fixes  # the fix `tool_calls` is on
        # All of these are by choice.
        self._calls: defaultdict[int, Calls] = defaultdict(Calls)
        self._numbers: defaultdict[int, CallNumbers] = defaultdict(CallNumbers)
        self._legacy_calls: dict[int, NumberedCall] = {}  # before `tool_calls` there was one `function_call`
        self._providers_reasons: dict[int, str] = {}

    def call_of(self, piece: Json, choice: int) -> NumberedCall:
        """The call of a piece that has been repaired."""
        call: NumberedCall = self._numbers[choice].all[piece["index"]]
        return call

    def repair(self, edit: Edit, delta: Json, choice: int) -> None:
        if begins_result(delta):
            self._take_result(delta, choice)
        for piece in objects(delta.get("tool_calls")):
            self._repair_piece(edit, piece, choice)
        if function := obj(delta.get("function_call")):
            if choice not in self._legacy_calls:
                record = self._begin(choice, slots.function_call_name(choice))
                self._legacy_calls[choice] = NumberedCall(0, record)
            _name_once(edit, function, self._legacy_calls[choice])

    def move_on(self, choice: int) -> None:
        """Note that the choice has gone on with its answer, so a limit would not fall inside a call."""
        if choice in self._calls:
            self._calls[choice].move_on()

    def keep_arguments(self, delta: Json, choice: int) -> None:
        """Add a delta's arguments to their calls. Call this once its text has been repaired."""
        for piece in objects(delta.get("tool_calls")):
            arguments = string(obj(piece.get("function")).get("arguments"))
            self._calls[choice].add(self.call_of(piece, choice).record, arguments)
        if function := obj(delta.get("function_call")):
            self._calls[choice].add(self._legacy_calls[choice].record, string(function.get("arguments")))

    def finish(self, edit: Edit, choice: Json, index: int) -> None:
        """End the calls of a choice that has a finish reason. Call this once its arguments are kept."""
        # OpenRouter says `stop` or `tool_calls` where its provider has hit a limit, or thrown a call away.
        providers = string(choice.get("native_finish_reason"))
        if finish_reasons.is_limit_or_filter(providers) or finish_reasons.is_failed_call(providers):
            self._providers_reasons[index] = providers
        elif self._fixes and finish_reasons.is_normal(string(choice["finish_reason"])):
            self._supply_arguments(edit, choice["delta"], index)

    def half_call(self, reasons: Mapping[int, str]) -> HalfCall | None:
        """The call inside which the reply has ended. `reasons` are those of the choices that have finished."""
        for choice, calls in self._calls.items():
            reason = reasons.get(choice, "")
            if not finish_reasons.is_limit_or_filter(reason):
                reason = self._providers_reasons.get(choice, reason)
            if half := calls.half_call(reason):
                return half
        return None

    def stop_midway(self, finished: Container[int]) -> bool:
        """Whether a choice that has not finished has a call with half of its arguments."""
        return any(calls.half_call("") for choice, calls in self._calls.items() if choice not in finished)

    def faults_of(self, choice: int, reason: str) -> list[Fault]:
        providers = self._providers_reasons.get(choice, "")
        if finish_reasons.is_failed_call(providers) and not finish_reasons.is_early(reason):
            reason = providers
        if reason == "stop" and choice not in self._calls:  # as for most replies
            return []
        return self._calls[choice].faults(reason)

    def _take_result(self, delta: Json, choice: int) -> None:
        """Withdraw a call that the server has answered itself."""
        if call := self._numbers[choice].find_by_id(string(delta["tool_call_id"])):
            self._calls[choice].withdraw(call.record)
        self._calls[choice].move_on()
        if is_index(delta.get("index")):  # Mistral numbers the calls of its next message from 0 again
            self._numbers[choice].begin_message()

    def _begin(self, choice: int, channel: str) -> CallRecord:
        record = CallRecord(self._channels.keep(channel, "tool calls"), channel)
        self._calls[choice].begin(record)
        return record

    def _supply_arguments(self, edit: Edit, delta: Json, choice: int) -> None:
        """Give `{}` to each call without arguments. Empty text is legal, but an app's `json.loads` fails on it."""
        in_chunk = {piece["index"]: piece for piece in objects(delta.get("tool_calls"))}
        for call in self._numbers[choice].all:
            if not call.record.takes_json or call.record.text() != "":
                continue
            call.record.add("{}")
            edit.note("tool_calls", slots.call_name(choice, call.index))
            if piece := in_chunk.get(call.index):
                edit.set(piece, "function", function_of(piece) | {"arguments": "{}"})
            else:
                piece = {"index": call.index, "function": {"arguments": "{}"}}
                edit.before.append(self._envelope.chunk(choice, {"tool_calls": [piece]}))

    def _repair_piece(self, edit: Edit, piece: Json, choice: int) -> None:
        """Give a piece the index of its call, which it may begin."""
        numbers = self._numbers[choice]
        function = function_of(piece)
        sent = piece.get("index")
        call_id = string(piece.get("id"))
        name = string(function.get("name"))
        call = numbers.find(sent, call_id, name)
        if call is None:
            index = len(numbers.all)
            call = NumberedCall(index, self._begin(choice, slots.call_name(choice, index)))
            call.record.takes_json = "custom" not in piece
            call.record.can_be_answered = False
        numbers.add_piece(call, sent, call_id)
        if not is_index(sent) or numbers.is_shared(sent):
            edit.supply(piece, "index", call.index)
        else:
            edit.put_right(piece, "index", call.index)
        _name_once(edit, function, call)
        if self._fixes:
            self._supply_id(edit, piece, call, choice, name)

    def _supply_id(self, edit: Edit, piece: Json, call: NumberedCall, choice: int, name: str) -> None:
        """Make up an id for a call that has none of its own, since the app could not answer it."""
        if call.id_is_ours and string(piece.get("id")):
            edit.set(piece, "id", None)  # the SDK's helper would join it to ours
        elif not call.record.can_be_answered:
            call.id_is_ours = True
            call.record.can_be_answered = True
            edit.supply(piece, "id", made_up_id(self._envelope.fields, choice, call.index, name), "tool_calls")


def _name_once(edit: Edit, function: Json, call: NumberedCall) -> None:
    """Take a call's name from a piece, or remove it if it is a repeat.

    The SDK's helper, and most loops, would join the copies in the case `protocol/call-name-repeated`.
    """
    name = string(function.get("name"))
    if name and hash(name) == call.name_hash:
        del function["name"]
        edit.note_change("repeated name")
    elif name:
        call.name_hash = hash(name)
        call.record.name_it(call.record.name + name)

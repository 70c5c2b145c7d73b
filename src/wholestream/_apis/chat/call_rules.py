"""The rules for the tool calls of a chat stream. `calls.py` numbers them, and `_apis/calls.py` judges them."""

from collections import defaultdict
from collections.abc import Container, Mapping

from wholestream._apis.calls import CallRecord, Calls, HalfCall, made_up_id
from wholestream._apis.channels import Channels
from wholestream._apis.chat import slots
from wholestream._apis.chat.calls import CallNumbers, NumberedCall
from wholestream._apis.chat.events import function_of
from wholestream._apis.chat.tool_results import begins_result
from wholestream._apis.choices.envelope import Envelope
from wholestream._apis.edit import Edit
from wholestream._model import finish_reasons
from wholestream._model.json import Json, is_index, obj, objects, string
from wholestream._model.repairs import Fault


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
        """The choice has gone on with its answer, so a limit would not fall inside a call."""
        if choice in self._calls:
            self._calls[choice].move_on()

    def keep_arguments(self, delta: Json, choice: int) -> None:
        """Call this once the delta's text has been repaired."""
        for piece in objects(delta.get("tool_calls")):
            arguments = string(obj(piece.get("function")).get("arguments"))
            self._calls[choice].add(self.call_of(piece, choice).record, arguments)
        if function := obj(delta.get("function_call")):
            self._calls[choice].add(self._legacy_calls[choice].record, string(function.get("arguments")))

    def finish(self, edit: Edit, choice: Json, index: int) -> None:
        """Call this on a choice that has a finish reason, once its arguments are kept."""
        # OpenRouter says `stop` or `tool_calls` where its provider has hit a limit, or thrown a call away.
        providers = string(choice.get("native_finish_reason"))
        if finish_reasons.is_limit_or_filter(providers) or finish_reasons.is_failed_call(providers):
            self._providers_reasons[index] = providers
        elif self._fixes and finish_reasons.is_normal(string(choice["finish_reason"])):
            self._supply_arguments(edit, choice["delta"], index)

    def half_call(self, reasons: Mapping[int, str]) -> HalfCall | None:
        """`reasons` are those of the choices that have finished."""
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
        """The server has answered a call itself. Mistral numbers the calls of its next message from 0 again."""
        if call := self._numbers[choice].find_by_id(string(delta["tool_call_id"])):
            self._calls[choice].withdraw(call.record)
        self._calls[choice].move_on()
        if is_index(delta.get("index")):
            self._numbers[choice].begin_message()

    def _begin(self, choice: int, channel: str) -> CallRecord:
        record = CallRecord(self._channels.keep(channel, "tool calls"), channel)
        self._calls[choice].begin(record)
        return record

    def _supply_arguments(self, edit: Edit, delta: Json, choice: int) -> None:
        """A call without arguments is legal, but an app's `json.loads` fails on the empty text."""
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
        """Servers leave out a call's index, use one for several calls, or count from 1.

        The SDK's helper, and any loop that keeps its calls in a list, then merges two calls or crashes.
        """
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
        """The app cannot answer a call without an id of its own. A later one would be joined to ours."""
        if call.id_is_ours and string(piece.get("id")):
            edit.set(piece, "id", None)
        elif not call.record.can_be_answered:
            call.id_is_ours = True
            call.record.can_be_answered = True
            edit.supply(piece, "id", made_up_id(self._envelope.fields, choice, call.index, name), "tool_calls")


def _name_once(edit: Edit, function: Json, call: NumberedCall) -> None:
    """Some servers repeat the name in every piece. The SDK's helper, and most loops, would join the copies."""
    name = string(function.get("name"))
    if name and hash(name) == call.name:
        del function["name"]
        edit.note_change("repeated name")
    elif name:
        call.name = hash(name)
        call.record.name_it(call.record.name + name)

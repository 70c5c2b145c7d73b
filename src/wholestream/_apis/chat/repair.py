"""Repair a chat stream."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress

from wholestream._apis.calls import has_broken_arguments, made_up_id
from wholestream._apis.chat import slots
from wholestream._apis.chat.calls import Call, Calls
from wholestream._apis.chat.events import CHUNK, TEXT_FIELDS, function_of
from wholestream._apis.chat.parse_error import Delivered
from wholestream._apis.choices.events import refuse_text
from wholestream._apis.choices.repair import ChoicesRepairer
from wholestream._apis.edit import Edit, Run, Slot
from wholestream._model.json import Json, is_index, obj, objects, string, write
from wholestream._model.options import Options
from wholestream._model.report import Fault

_USUAL_FIELDS = TEXT_FIELDS | {"tool_calls"}
_NOT_PLAIN = ("refusal", "function_call", "audio", "extra_content")
_PLAIN_LISTS = ("tool_calls", "reasoning_details")
_CUT_SHORT = ("length", "content_filter")  # after these, a call may well be incomplete


class ChatRepairer(ChoicesRepairer):
    """Gives every choice its index and delta, and follows its tool calls."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._calls: defaultdict[int, Calls] = defaultdict(Calls)  # by choice
        self._legacy_calls: dict[int, Call] = {}
        self._streaming: set[int] = set()  # the choices that have sent text in a `delta`
        self._delivered = Delivered() if "parse_error" in options["fix"] else None

    def rest_of_reply(self, message: str) -> list[Json]:
        rest = self._delivered.rest(message) if self._delivered and self._begun <= {0} else None
        if rest is None:
            return []
        self._envelope.setdefault("object", CHUNK)
        last = self._chunk(0, {})
        last["choices"][0]["finish_reason"] = "stop"
        return [self._chunk(0, rest if self._begun else {"role": "assistant", **rest}), last]

    # One chunk.

    def _begin_choice(self, edit: Edit, choice: Json, position: int) -> int:
        index = super()._begin_choice(edit, choice, position)
        edit.supply(choice, "index", index)
        return index

    def _repair_fields(self, edit: Edit, choice: Json, index: int) -> bool:
        delta = choice.get("delta")
        if type(delta) is not dict:
            delta = self._supply_delta(edit, choice, index)
        speaks = False
        if delta.get("content") or delta.get("reasoning_content") or delta.get("reasoning"):
            self._streaming.add(index)
            speaks = True
        if not TEXT_FIELDS.issuperset(compress(delta, delta.values())):  # of the fields that are not empty
            speaks |= self._repair_other_fields(edit, delta, index)
        if self._delivered:
            self._delivered.add(delta)
        return speaks

    def _repair_other_fields(self, edit: Edit, delta: Json, index: int) -> bool:
        """Returns whether they hold any of the reply."""
        pieces = delta.get("tool_calls")
        streams = pieces or any(slot.holder[slot.key] for slot in slots.of(delta, index))
        if streams:
            self._streaming.add(index)
        for piece in objects(pieces):
            self._repair_piece(edit, piece, index)
        if function := obj(delta.get("function_call")):
            self._repair_legacy_call(edit, function, index)
        return bool(streams or delta.get("function_call") or delta.get("audio") or delta.get("images"))

    def _supply_delta(self, edit: Edit, choice: Json, index: int) -> Json:
        """A `message` stands in for the delta, unless it only sums up the deltas before it."""
        refuse_text(choice.get("delta"), "delta")
        if isinstance(choice.get("message"), dict) and index not in self._streaming:
            edit.note("body_mode")
            edit.set(choice, "delta", choice.pop("message"))
        else:
            edit.supply(choice, "delta", {})
        return obj(choice["delta"])

    def _repair_piece(self, edit: Edit, piece: Json, choice: int) -> None:
        calls, function = self._calls[choice], function_of(piece)
        sent, call_id, name = piece.get("index"), string(piece.get("id")), string(function.get("name"))
        call = calls.find(sent, call_id, name)
        if call is None:
            call = Call(len(calls.all), self._keep(slots.call_name(choice, len(calls.all)), "tool calls"))
            call.takes_json = "custom" not in piece
        calls.add_piece(call, sent, call_id)
        if not is_index(sent) or calls.is_shared(sent):
            edit.supply(piece, "index", call.index)
        else:
            self._put_right(edit, piece, "index", call.index)
        self._repair_function(edit, function, call)
        if call.id_is_ours and call_id:
            edit.set(piece, "id", None)
        elif "tool_calls" in self._options["fix"] and not (call.has_id or call.id_is_ours):
            call.id_is_ours = True
            edit.supply(piece, "id", made_up_id(self._envelope, choice, call.index, name), "tool_calls")

    def _repair_legacy_call(self, edit: Edit, function: Json, choice: int) -> None:
        """Before `tool_calls` there was one `function_call`, which has no id."""
        if choice not in self._legacy_calls:
            self._legacy_calls[choice] = Call(0, self._keep(slots.function_call_name(choice)))
        self._repair_function(edit, function, self._legacy_calls[choice])

    def _repair_function(self, edit: Edit, function: Json, call: Call) -> None:
        name = string(function.get("name"))
        if name and hash(name) == call.name:
            del function["name"]
            self._note_change(edit, "repeated name")
        elif name:
            call.name = hash(name)
        if isinstance(function.get("arguments"), dict | list):
            self._put_right(edit, function, "arguments", write(function["arguments"]))

    def _slots(self, choice: Json, index: int) -> Iterable[Slot]:
        return slots.of(obj(choice["delta"] if "delta" in choice else choice.get("message")), index)

    def _keep_text(self, choice: Json, index: int) -> None:
        delta = choice["delta"]
        if pieces := delta.get("tool_calls"):
            for piece in objects(pieces):
                call = self._calls[index].all[piece["index"]]
                call.arguments.add(string(obj(piece.get("function")).get("arguments")))
        if self._legacy_calls and (function := obj(delta.get("function_call"))):
            self._legacy_calls[index].arguments.add(string(function.get("arguments")))

    def _run_of(self, choice: Json) -> Run | None:
        delta = choice["delta"]
        if self._delivered:
            return None
        filled = list(compress(delta, delta.values()))
        if filled == ["refusal"] and type(delta["refusal"]) is str:
            return Run(delta["refusal"])
        if not (_USUAL_FIELDS.issuperset(filled) or _says_only_text(delta)):
            return None
        content, pieces, details = delta.get("content"), delta.get("tool_calls"), delta.get("reasoning_details")
        reasoning = delta.get("reasoning_content") or delta.get("reasoning")
        if pieces:
            return None if content or reasoning or details else self._run_of_arguments(objects(pieces), choice["index"])
        if content and not (reasoning or details) and type(content) is str:
            return Run(content, 2 if choice.get("text") == content else 1)  # Together also fills the legacy field
        return _run_of_reasoning(delta, reasoning) if type(reasoning) is str and reasoning and not content else None

    def _run_of_arguments(self, pieces: list[Json], choice: int) -> Run | None:
        if len(pieces) != 1 or any(map(pieces[0].get, ("id", "extra_content", "custom"))):
            return None
        function, call = obj(pieces[0].get("function")), self._calls[choice].all[pieces[0]["index"]]
        text = string(function.get("arguments"))
        return Run(text, keep=(call.arguments.add,)) if text and call.pieces > 1 and not function.get("name") else None

    def _chunk(self, index: int, content: Json) -> Json:
        return {**self._envelope, "choices": [{"index": index, "delta": content, "finish_reason": None}]}

    # The end. Calls are judged only here, since some servers send more of one after the finish reason.

    def _stops_inside_call(self) -> bool:
        calls = [(choice, call) for choice, calls in self._calls.items() for call in calls.all]
        calls += self._legacy_calls.items()
        return any(choice not in self._reasons and call.is_unfinished for choice, call in calls)

    def faults_of_reply(self) -> list[Fault]:
        faults: list[Fault] = []
        for choice in self._begun:
            reason, legacy = self._reasons.get(choice), self._legacy_calls.get(choice)
            if reason in _CUT_SHORT:
                continue
            calls = self._calls[choice].all if choice in self._calls else []
            if legacy and has_broken_arguments(legacy.arguments):
                faults.append(("broken_call", slots.function_call_name(choice)))
            elif reason in ("tool_calls", "function_call") and not (calls or legacy):
                faults.append(("broken_call", None))
            for call in calls:
                if call.is_broken:
                    faults.append(("broken_call", slots.call_name(choice, call.index)))
        return faults


def _run_of_reasoning(delta: Json, text: str) -> Run | None:
    """Some servers send it under both names, and OpenRouter repeats it in its details."""
    copies = list(filter(None, (delta.get("reasoning_content"), delta.get("reasoning"))))
    details = objects(delta.get("reasoning_details"))
    if details:
        copies.append(details[0].get("text", details[0].get("summary")))
    return Run(text, len(copies)) if copies.count(text) == len(copies) and len(details) <= 1 else None


def _says_only_text(delta: Json) -> bool:
    """Whether a delta's other fields are empty, or only describe its text."""
    has_list = any(type(value) is list and value and key not in _PLAIN_LISTS for key, value in delta.items())
    return not has_list and not any(map(delta.get, _NOT_PLAIN))

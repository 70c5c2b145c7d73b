"""Repair a Gemini stream. It has no events that open or close anything, so only its text and its end matter."""

from collections import defaultdict

from wholestream._apis.calls import CallIds, CallRecord, Calls, HalfCall, Progress, made_up_id
from wholestream._apis.channels import Channels
from wholestream._apis.edit import Edit
from wholestream._apis.field_types import object_in, objects_in, text_in
from wholestream._apis.gemini.candidates import (
    block_reason,
    candidates_of,
    finish_reason,
    parts_of,
    settings_of,
    slots_of,
)
from wholestream._apis.rules import Rules
from wholestream._model import finish_reasons
from wholestream._model.json import Json, string, write
from wholestream._model.limits import MOST_OF_A_KIND, KeptText, too_many
from wholestream._model.options import Options
from wholestream._model.request import Request
from wholestream._text.arguments import is_half_json

_ABOUT_A_PART = ("thought", "thoughtSignature")


class GeminiRules(Rules):
    """Follows which candidates have begun and finished."""

    def __init__(self, options: Options, request: Request) -> None:
        self.channels = Channels(options)
        self._request = request
        self._unfinished: set[int] = set()  # the candidates that have begun, and have no finish reason yet
        self._is_blocked = False
        self._makes_ids = "tool_calls" in options["fix"]
        self._call_count = 0
        # These are by candidate.
        self._reasons: dict[int, str] = {}
        self._calls: defaultdict[int, Calls] = defaultdict(Calls)
        self._call_ids: defaultdict[int, CallIds] = defaultdict(CallIds)
        self._continuing: dict[int, CallRecord] = {}  # the call whose latest piece says that more will come

    def repair(self, edit: Edit) -> None:
        _check_types(edit)
        _correct_only_index(edit, self._request)
        for index, candidate in candidates_of(edit.event):
            reason = finish_reason(candidate)
            parts = parts_of(candidate)
            if self.channels.must_see(edit):
                self._repair_text(edit, candidate, index, last=bool(reason))
            for part in parts:
                if type(part.get("functionCall")) is dict:
                    self._follow_call(edit, part["functionCall"], index)
            if reason:
                self._finish(edit, index, reason)
            elif index not in self._reasons or any(map(_has_content, parts)):
                self._unfinished.add(index)  # Gemini says STOP before it runs code, and then goes on
        if block_reason(edit.event):
            self._is_blocked = True

    def has_ended(self) -> bool:
        if self._unfinished:
            return False
        return bool(self._reasons) or self._is_blocked

    def owes_answer(self) -> bool:
        return bool(self._reasons) and not any(map(finish_reasons.excuses_empty_reply, self._reasons.values()))

    def half_call(self) -> HalfCall | None:
        for index, calls in self._calls.items():
            if half := calls.half_call(self._reasons.get(index, "")):
                return half
        return None

    def _finish(self, edit: Edit, index: int, reason: str) -> None:
        is_repeat = index in self._reasons and index not in self._unfinished
        if not is_repeat:
            edit.faults += self._calls[index].faults(reason, f"candidates[{index}]")
        self._reasons[index] = reason[:100]
        self._unfinished.discard(index)

    def _follow_call(self, edit: Edit, piece: Json, candidate: int) -> None:
        """Follow a call, which comes whole, or on Vertex AI in pieces. Only the first piece has its name."""
        call = self._continuing.pop(candidate, None)
        has_arguments = bool(piece.get("args") or piece.get("partialArgs"))
        if piece.get("name") or (has_arguments and not call):
            call = self._begin_call(edit, piece, candidate)
        if not call:
            return
        # The pieces are not JSON text, so a call counts as cut until its last piece has come.
        if piece.get("willContinue"):
            call.progress = Progress.CUT
            self._continuing[candidate] = call
        else:
            call.progress = Progress.FINISHED

    def _begin_call(self, edit: Edit, piece: Json, candidate: int) -> CallRecord:
        self._call_count += 1
        if self._call_count > MOST_OF_A_KIND:
            raise too_many("tool calls")
        shares_id = False
        if piece.get("id"):  # Gemini needs none
            shares_id = not self._call_ids[candidate].claim(piece["id"])
        if shares_id and self._makes_ids:
            edit.supply(piece, "id", made_up_id(piece["id"], self._call_count), "tool_calls")
            shares_id = False
        call = CallRecord(KeptText(self.channels.budget), f"candidates[{candidate}]", can_be_answered=not shares_id)
        call.name_it(string(piece.get("name")))
        given = piece.get("args")
        if not isinstance(given, dict | None):  # only arguments that are no object can be half or broken
            if is_half_json(string(given)):
                call.give(given)
            else:
                call.give(write(given))
        self._calls[candidate].begin(call)
        return call

    def repair_reply(self, edit: Edit) -> None:
        for index, candidate in candidates_of(edit.event):
            self._repair_text(edit, candidate, index, last=True)

    def _repair_text(self, edit: Edit, candidate: Json, index: int, *, last: bool) -> None:
        slots = slots_of(candidate, index)
        for slot in slots:
            self.channels.repair(edit, slot)
        if last:
            self.channels.close(edit, index, ending=slots)


def _has_content(part: Json) -> bool:
    return any(value for key, value in part.items() if key not in _ABOUT_A_PART)


def _check_types(edit: Edit) -> None:
    """Give each field that carries the reply its right type, or refuse the event."""
    for candidate in objects_in(edit, edit.event, "candidates"):
        for part in objects_in(edit, object_in(edit, candidate, "content"), "parts"):
            text_in(edit, part, "text")
            text_in(edit, object_in(edit, part, "functionCall"), "name")


def _correct_only_index(edit: Edit, request: Request) -> None:
    """Give a lone candidate the index 0, if only one was asked for.

    A server that counts its events in `index` would make each a candidate of its own. The case
    `replies/choice-index-is-not-a-choice` shows that fault in chat.
    """
    candidates = edit.event.get("candidates")
    if not candidates or len(candidates) != 1 or not candidates[0].get("index"):
        return
    if request and _asks_for_one(request):
        edit.put_right(candidates[0], "index", 0)


def _asks_for_one(request: Request) -> bool:
    settings = settings_of(request)
    count = settings.get("candidateCount") or settings.get("candidate_count")
    return not count or count == 1

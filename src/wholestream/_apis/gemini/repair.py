"""Repair a Gemini stream. It has no events that open or close anything, so only its text and its end matter."""

from collections import defaultdict

from wholestream._apis.calls import CallIds, is_failed_call, made_up_id
from wholestream._apis.channels import Channels
from wholestream._apis.edit import Edit
from wholestream._apis.field_types import object_in, objects_in, text_in
from wholestream._apis.gemini.events import block_reason, candidates_of, finish_reason, parts_of, settings_of, slots_of
from wholestream._apis.repairer import Rules
from wholestream._model.json import Json
from wholestream._model.limits import MOST_OF_A_KIND, too_many
from wholestream._model.options import Options
from wholestream._model.request import Request

_ABOUT_A_PART = ("thought", "thoughtSignature")


class GeminiRules(Rules):
    """Follows which candidates have begun and finished."""

    def __init__(self, options: Options, request: Request) -> None:
        self.channels = Channels(options)
        self._request = request
        self._is_finished: dict[int, bool] = {}  # by candidate
        self._open = 0  # how many are not
        self._reasons: set[str] = set()  # `STOP` and `other`
        self._is_blocked = False
        self._makes_ids = "tool_calls" in options["fix"]
        self._calls = 0
        self._call_ids: defaultdict[int, CallIds] = defaultdict(CallIds)  # by candidate
        self._in_call: set[int] = set()  # the candidates whose latest call says that it will continue

    def repair(self, edit: Edit) -> None:
        _check_types(edit)
        _correct_only_index(edit, self._request)
        for index, candidate in candidates_of(edit.event):
            reason, parts = finish_reason(candidate), parts_of(candidate)
            if self.channels.must_see(edit):
                self._repair_text(edit, candidate, index, last=bool(reason))
            # Gemini says STOP before it runs code, and then goes on. So content opens the candidate again.
            speaks = any(value for part in parts for key, value in part.items() if key not in _ABOUT_A_PART)
            self._follow(index, is_finished=bool(reason) or (self._is_finished.get(index, False) and not speaks))
            if reason:
                self._reasons.add(reason if reason == "STOP" else "other")
            calls = [part["functionCall"] for part in parts if type(part.get("functionCall")) is dict]
            are_sound = [self._check_call(edit, call, index) for call in calls]
            if is_failed_call(reason) or not all(are_sound) or (reason == "STOP" and index in self._in_call):
                edit.note("broken_call", f"candidates[{index}]")
        self._is_blocked |= bool(block_reason(edit.event))

    def has_ended(self) -> bool:
        return not self._open if self._is_finished else self._is_blocked

    def stopped_normally(self) -> bool:
        return self._reasons == {"STOP"}

    def _follow(self, index: int, *, is_finished: bool) -> None:
        self._open += self._is_finished.get(index, True) - is_finished
        self._is_finished[index] = is_finished

    def _check_call(self, edit: Edit, call: Json, candidate: int) -> bool:
        """Whether the app can run and answer a call, as far as this piece of it shows. An id is optional here."""
        follows_unfinished = candidate in self._in_call
        (self._in_call.add if call.get("willContinue") else self._in_call.discard)(candidate)
        if not call.get("name"):
            return follows_unfinished or not (call.get("args") or call.get("partialArgs"))
        self._calls += 1
        if self._calls > MOST_OF_A_KIND:
            raise too_many("tool calls")
        shares_id = bool(call.get("id")) and not self._call_ids[candidate].claim(call["id"])
        if shares_id and self._makes_ids:
            edit.supply(call, "id", made_up_id(call["id"], self._calls), "tool_calls")
            shares_id = False
        return not (shares_id or follows_unfinished) and isinstance(call.get("args"), dict | None)

    def repair_reply(self, edit: Edit) -> None:
        for index, candidate in candidates_of(edit.event):
            self._repair_text(edit, candidate, index, last=True)

    def _repair_text(self, edit: Edit, candidate: Json, index: int, *, last: bool) -> None:
        slots = slots_of(candidate, index)
        for slot in slots:
            self.channels.repair(edit, slot)
        if last:
            self.channels.close(edit, index, ending=slots)


def _check_types(edit: Edit) -> None:
    """`_apis/field_types.py` says why."""
    for candidate in objects_in(edit, edit.event, "candidates"):
        for part in objects_in(edit, object_in(edit, candidate, "content"), "parts"):
            text_in(edit, part, "text")
            text_in(edit, object_in(edit, part, "functionCall"), "name")


def _correct_only_index(edit: Edit, request: Request) -> None:
    """As in chat, a gateway may count its chunks in `index`, which would make each a candidate of its own."""
    candidates = edit.event.get("candidates") or []
    if len(candidates) == 1 and candidates[0].get("index") and request:
        settings = settings_of(request)
        if (settings.get("candidateCount") or settings.get("candidate_count") or 1) == 1:
            edit.put_right(candidates[0], "index", 0)

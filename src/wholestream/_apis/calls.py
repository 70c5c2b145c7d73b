"""Judge tool calls. The rules of every API, and the iterators, take their verdicts from here.

There are three verdicts:

- A call is *half* if the reply has ended inside its arguments. That fails the stream, since a framework would complete
  the JSON and run the call.
- It is *broken* if the app cannot run it or answer it. That is reported.
- It is *complete* if the app may run it now. The iterators say so in `ToolCall.complete`.
"""

import hashlib
from enum import Enum
from typing import NamedTuple

import msgspec

from wholestream._model import finish_reasons
from wholestream._model.json import write
from wholestream._model.limits import MOST_OF_A_KIND, KeptText, check_room, too_many
from wholestream._model.repairs import Fault
from wholestream._text.arguments import has_open_bracket, is_half_json, is_json

_LONGEST_NAME = 200  # characters; a name is kept only for an error's message


class Progress(Enum):
    """What the server has said about the end of a call."""

    OPEN = "nothing"
    STOPPED = "no more of it comes, which is also so at a token limit"
    FINISHED = "it is all there"
    CUT = "it is not all there"


class CallRecord(msgspec.Struct, eq=False):
    """One call that the app must run, as far as it has come."""

    arguments: KeptText
    channel: str | None = None  # under which a fault in it is reported
    name: str = ""
    can_be_answered: bool = True  # it has an id of its own, or its API needs none
    takes_json: bool = True  # a custom tool's input is free text
    given: KeptText | None = None  # the arguments that it began with; they count only if no pieces follow
    progress: Progress = Progress.OPEN

    def name_it(self, name: str) -> None:
        self.name = name[:_LONGEST_NAME]

    def give(self, arguments: str) -> None:
        """Keep the arguments that came with the call's start."""
        self.given = self.arguments.another()
        self.given.add(arguments)

    def add(self, piece: str) -> None:
        """Add a piece of the arguments, which opens a stopped call again.

        `test_arguments_that_follow_their_blocks_stop_are_not_lost` has a stream that needs this.
        """
        self.arguments.add(piece)
        if piece and self.progress is not Progress.CUT:
            self.progress = Progress.OPEN

    def stop(self, progress: Progress) -> None:
        """Note what the server says of the call's end. A cut is final, and a bare stop does not take back a finish."""
        if self.progress is Progress.CUT:
            return
        if self.progress is Progress.FINISHED and progress is Progress.STOPPED:
            return
        self.progress = progress

    def text(self) -> str | None:
        """The arguments, or `None` if they were too long to keep. Those are not judged."""
        text = self.arguments.get()
        if text == "" and self.given:
            text = self.given.get()
        if text is None:
            return None
        return text.strip()

    def is_broken(self) -> bool:
        """Whether the app cannot run this call, or cannot answer it."""
        if not self.name or not self.can_be_answered:
            return True
        if self.is_half(is_at_limit=False):
            return True
        return self.takes_json and has_broken_arguments(self.text() or "")

    def is_half(self, *, is_at_limit: bool) -> bool:
        """Whether the reply, if it ends here, ends inside this call.

        `is_at_limit` says that a limit or a filter ended the reply while this call was its last part.
        """
        text = self.text()
        if text and self.takes_json:
            return are_half(text, is_at_limit=is_at_limit)
        # There are no arguments, or they are free text, so they do not show whether they are all there.
        if self.progress is Progress.CUT:
            return True
        return is_at_limit and self.progress is not Progress.FINISHED

    def is_complete(self, reason: str, *, has_ended: bool) -> bool:
        """Whether the app may run this call now.

        `reason` is the finish reason, if one has come. `has_ended` says that the stream is over, with no error.
        """
        if self.progress is Progress.CUT:
            return False
        if self.progress is Progress.FINISHED or finish_reasons.is_normal(reason):
            return not self.is_half(is_at_limit=False)
        is_over = (has_ended or bool(reason)) and not finish_reasons.is_early(reason)
        if is_over or self.progress is Progress.STOPPED:
            return is_json(self.text() or "")
        return False


class HalfCall(NamedTuple):
    """The call inside which a reply has ended, and the reply's finish reason, which may be empty."""

    name: str
    reason: str


class Calls:
    """The calls of one choice."""

    def __init__(self) -> None:
        self.all: list[CallRecord] = []
        self.has_servers_call = False  # one that the server runs, which also explains the reason `tool_calls`
        self._begun = 0
        self._last_part: CallRecord | None = None  # the call that is the last part of the reply so far

    def begin(self, call: CallRecord) -> None:
        self._begun += 1
        if self._begun > MOST_OF_A_KIND:
            raise too_many("tool calls")
        self.all.append(call)
        self._last_part = call

    def add(self, call: CallRecord, piece: str) -> None:
        call.add(piece)
        if piece:
            self._last_part = call

    def move_on(self) -> None:
        """Note that the model has begun something other than a call."""
        self._last_part = None

    def withdraw(self, call: CallRecord) -> None:
        """Forget a call that is not the app's to run after all."""
        if call in self.all:
            self.all.remove(call)
        self.has_servers_call = True

    def half_call(self, reason: str) -> HalfCall | None:
        """The verdict on a reply that has ended with this finish reason, or with none."""
        if finish_reasons.is_continued(reason):
            return None
        is_at_limit = finish_reasons.is_limit_or_filter(reason)
        for call in self.all:
            has_met_limit = is_at_limit and call is self._last_part
            if call.is_half(is_at_limit=has_met_limit):
                return HalfCall(call.name, reason)
        return None

    def faults(self, reason: str, channel: str | None = None) -> list[Fault]:
        """The calls that are broken. A call that was announced and never came is reported under `channel`."""
        if finish_reasons.is_early(reason) or finish_reasons.is_continued(reason):
            return []
        channels = [call.channel for call in self.all if call.is_broken()]
        was_announced = finish_reasons.in_common_words(reason) == "tool_calls"
        has_come = bool(self.all) or self.has_servers_call
        if finish_reasons.is_failed_call(reason) or (was_announced and not has_come):
            channels.append(channel)
        return [("broken_call", one) for one in channels]


class CallIds:
    """The ids of one reply's calls. The next request cannot answer two calls that share one."""

    def __init__(self) -> None:
        self._hashes: set[int] = set()

    def claim(self, call_id: object) -> bool:
        """Take an id for a call. Returns false if the id is empty, or an earlier call has it."""
        if not call_id:
            return False
        id_hash = hash(str(call_id))  # a server can make an id any length
        if id_hash in self._hashes:
            return False
        check_room(self._hashes, "tool calls")
        self._hashes.add(id_hash)
        return True


def are_half(arguments: str, *, is_at_limit: bool = False) -> bool:
    """Whether some JSON arguments stop before their end."""
    if is_json(arguments):
        return False
    if is_half_json(arguments):
        return True
    # They have a slip, such as `True` or a stray backslash. LangChain would drop all from there on, and run the rest.
    if not has_open_bracket(arguments):
        return False
    if is_at_limit:
        return True
    # A stray quote also makes a bracket look open, so a closing one at the very end counts.
    return not arguments.rstrip().endswith(("}", "]"))


def has_broken_arguments(text: str) -> bool:
    """Whether a text is neither of the things that a tool takes: a JSON object, or no arguments at all."""
    text = text.lstrip()
    if not text:
        return False
    is_object = text.startswith("{") and is_json(text)
    return not is_object


def made_up_id(*origin: object) -> str:
    """An id for a call that has none. It follows from the reply and the call, so reading them again gives the same."""
    digest = hashlib.sha256(write(origin).encode("utf-8", "replace"))
    return "call_" + digest.hexdigest()[:24]

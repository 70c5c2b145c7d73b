"""Tell from a stream's first events which API it speaks, or that it speaks none.

Other services use the same paths and the same wire, and their streams must pass untouched. So the request gives only a
guess, which the events confirm or overrule.
"""

from typing import Literal

import msgspec

from wholestream._apis import APIS, api_of_event
from wholestream._apis.api import Api
from wholestream._apis.chat import CHAT
from wholestream._apis.failures import is_failure
from wholestream._engine.heartbeats import is_heartbeat
from wholestream._model.frame import Frame
from wholestream._model.json import Json, obj, string
from wholestream._model.options import Options
from wholestream._model.payload import DONE, Payload
from wholestream._model.request import Request
from wholestream._wires.wire import Wire

MOST_EARLY_EVENTS = 64  # of a vendor's own, before the first of the API


class Guess(msgspec.Struct, frozen=True):
    """The API that the request suggests. An event of another API overrules it."""

    api: Api | None = None
    firm: bool = False  # even an event of no known API is read as this one's
    wire: Wire | None = None  # without one, the body's first bytes tell


class Brief(msgspec.Struct, frozen=True):
    """What an engine is told before the first byte."""

    options: Options
    request: Request
    guess: Guess | None = None  # without one, the option `api` is taken as certain
    sdk: str = ""  # the package of the SDK that will read the output, if that is known
    needs_text: bool = False  # someone reads the events' text, and not only their bytes
    refuses_foreign: bool = False  # an iterator cannot pass on a stream of no known API, so that is a failure


class Detection:
    """A stream is *certain*, or *foreign*, or else it is read as the guessed API's until an event tells."""

    def __init__(self, brief: Brief) -> None:
        option = brief.options["api"]
        guess = brief.guess or Guess(APIS.get(option or ""))
        self.api = guess.api or CHAT
        self.wire = guess.wire or self.api.wire
        self.name = guess.api.name if guess.api else option  # `None` until an event tells
        self.was_guessed = guess.api is not None
        self.is_certain = self.was_guessed and brief.guess is None
        self.is_firm = guess.firm
        self._insists = brief.refuses_foreign
        # For an iterator, even the events before the API's first must be read, since they may be errors.
        self.is_foreign = not self.was_guessed and not (self._insists and self.name is None)
        # A vendor may put events of its own before the API's first, so even a foreign stream is watched for a while.
        self.is_watching = option != "other"
        self._events_seen = 0

    @property
    def refuses_foreign(self) -> bool:
        return self._insists and self.is_foreign

    def see(self, payload: Payload, frame: Frame) -> None:
        """Take the evidence of one event."""
        self._events_seen += 1
        evidence = self._evidence_in(payload, frame.name, is_bare=frame.bare)
        if isinstance(evidence, Api):
            self.api = evidence
            self.name = evidence.name
            self.is_certain = True
            self.is_foreign = False
        elif evidence == "foreign" and not self.is_firm:
            self.name = "other"
            self.is_foreign = True
        self.is_watching = not self.is_foreign or self._events_seen < MOST_EARLY_EVENTS

    def stands_alone(self, data: bytes) -> bool:
        """The framer asks this of a line of data that another follows: is it a whole event?"""
        if not self.is_watching:
            return False
        read = self.wire.read(data)
        if self.name in (None, "other") and not any(self._api_of(obj(value)) for value in read.values):
            return False
        if not read.unreadable:
            return True
        return not read.values and is_heartbeat(read.unreadable, b"")

    def is_json_line(self, data: bytes) -> bool:
        """The framer asks this of a line of bare JSON: is it from a body of JSON lines, which is not ours?"""
        if not self.is_watching:
            return True
        if self.is_certain or self.is_firm:
            return False
        read = self.wire.read(data)
        return not read.unreadable and self._evidence_in(read, b"", is_bare=True) == "foreign"

    def _api_of(self, event: Json, *, is_bare: bool = False) -> Api | None:
        if self.api.recognises(event) and (self.was_guessed or self.api.comes_on(self.wire)):
            return self.api
        api = api_of_event(event)
        if not api or self._insists or api.comes_on(self.wire):
            return api
        # On another wire than its own, an API's events are some relay's, and we do not know how that ends its stream.
        return api if is_bare and api.is_reply(event) else None

    def _evidence_in(self, payload: Payload, name: bytes, *, is_bare: bool) -> Api | Literal["foreign"] | None:
        """There is none in what any API may send: a heartbeat, an error, `[DONE]` or broken JSON."""
        for value in [*payload.values, payload.unreadable]:
            event = obj(value)
            if api := self._api_of(event, is_bare=is_bare):
                return api
            if is_failure(value, name) or self.api.is_error(event) or string(value).startswith("{"):
                return None
            # A chunk without a choice, such as Azure's first, could be from chat or from completions.
            may_be_chunk = "choices" in event and CHAT.comes_on(self.wire)
            if not (value == DONE or may_be_chunk or is_heartbeat(value, name)):
                return "foreign"
        return None

"""What the engine needs from an API's rules. They repair one stream's events, and record what they do in an `Edit`.

- An event is changed in place.
- A rule refuses an event by raising `MalformedError`. The engine's repairer catches that, and ends the stream.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

from wholestream._apis.calls import HalfCall
from wholestream._apis.channels import Channels
from wholestream._apis.edit import Edit
from wholestream._model.json import Json
from wholestream._model.repairs import Fault


class Rules(ABC):
    """The interface to one API's protocol state and the rules over it. Its defaults do nothing special."""

    channels: Channels
    # Whether some data is an event that no rule would change or learn from. It is told if the answer has begun.
    skimmer: Callable[[bytes, bool], bool] | None = None

    @abstractmethod
    def repair(self, edit: Edit) -> None:
        """Repair an event of the API, or a vendor's side event."""

    @abstractmethod
    def repair_reply(self, edit: Edit) -> None:
        """Repair the texts of an unstreamed reply."""

    @abstractmethod
    def has_ended(self) -> bool:
        """Whether the reply is whole, so that the stream may stop here."""

    @abstractmethod
    def owes_answer(self) -> bool:
        """Of a reply that has ended: whether it should have an answer, since nothing such as a limit excuses that."""

    def half_call(self) -> HalfCall | None:
        """The call inside which the reply has ended, if it were to end here."""
        return None

    def had_final_event(self) -> bool:
        """Whether an event has said that nothing more will come. A finish reason does not: usage may follow."""
        return False

    def has_opened(self) -> bool:
        """Whether the API's opening event has gone out."""
        return True

    def holds_text(self) -> bool:
        return self.channels.hold_text

    def release_all(self, edit: Edit) -> None:
        """No more text will come."""
        self.channels.close_all(edit)

    def lack_at_done(self) -> str | None:
        """Why `[DONE]` cannot end the reply here, if it cannot. Flush first."""
        return None

    def faults_of_reply(self) -> list[Fault]:
        """What only the whole reply shows, once it has ended normally. An API with a final event checks there."""
        return []

    def awaits_usage(self) -> bool:
        """Of a reply that has ended: whether the request asked for usage, which has not come yet."""
        return False

    def hear(self, heartbeat: Json) -> None:  # noqa: B027 - it is optional
        """A heartbeat has come as JSON. It is not repaired, but it may take a sequence number."""

    def rest_of_reply(self, message: str) -> list[Json]:
        """The events that complete the reply, if the message of a server's error holds them."""
        return []

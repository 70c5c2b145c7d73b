"""What `leaked_calls` needs to know about an API, to turn markup into calls."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from wholestream._markup.offer import AllowedCall
from wholestream._model.json import Json


class CallWriter(ABC):
    """Rewrites the last events of a reply, so that it ends with the calls that its markup meant."""

    @abstractmethod
    def with_calls(self, events: list[Json], choice: int, calls: Sequence[AllowedCall]) -> list[Json]:
        """The events, so that the choice ends with these calls. Its markup has been cut out of their texts.

        An event may be changed in place, and one that says nothing any more is left out.
        """

    def opens_text(self, event: Json) -> bool:
        """Whether an event must not go out unless some text follows it."""
        return False

    def signs_reasoning(self, event: Json) -> bool:
        """Whether an event has a signature, which any change to the reasoning would make void."""
        return False

"""What leaves the engine."""

from collections.abc import Callable

import msgspec


class Run(msgspec.Struct):
    """Says that an event only adds `text` to a channel, and that the same event with another text would too.

    If this one was changed, the next would be changed in the same way. So the fast path can take them.
    """

    text: str
    copies: int = 1  # how many fields hold the text; some servers send reasoning under several names
    keep: tuple[Callable[[str], None], ...] = ()  # they take each further text, if the repairer needs to know of it
    number: int | None = None  # the event's `sequence_number`, which must go up by one

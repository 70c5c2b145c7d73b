"""What an iterator yields when the reply begins again."""

import msgspec

from wholestream._model.reply import StreamError


class Restart(msgspec.Struct, frozen=True):
    """Discard what you have shown, since the reply begins again. It comes only with `restarts=True`.

    Attributes:
        error: Why the reply so far could not go on. Its `reply` is what is discarded.
    """

    error: StreamError

"""Bound what a server can make one stream remember."""

from collections.abc import Sized

from wholestream._model.errors import MalformedError

MOST_OF_A_KIND = 16_384


def check_room(collection: Sized, what: str) -> None:
    """Call this before adding to a collection that grows with the stream."""
    if len(collection) >= MOST_OF_A_KIND:
        raise too_many(what)


def too_many(what: str) -> MalformedError:
    return MalformedError(f"the stream has more than {MOST_OF_A_KIND} {what}, which is wholestream's limit")

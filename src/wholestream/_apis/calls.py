"""What every API checks in a tool call."""

import hashlib

from wholestream._model.json import write
from wholestream._model.limits import KeptText
from wholestream._text.arguments import is_json


def has_broken_arguments(arguments: KeptText | str) -> bool:
    """A call without arguments is healthy. Arguments that were too long to keep are not judged."""
    text = arguments if isinstance(arguments, str) else arguments.get()
    return bool(text and text.strip() and not is_json(text))


def made_up_id(*origin: object) -> str:
    """An id for a call that has none. It follows from the reply and the call, so reading them again gives the same."""
    return "call_" + hashlib.sha256(write(origin).encode("utf-8", "replace")).hexdigest()[:24]

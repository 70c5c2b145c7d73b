"""What `wholestream run` does inside the program, once that is about to import an HTTP library."""

import json
import sys
from contextlib import suppress
from functools import cached_property
from typing import Any

from wholestream._client.switch import is_off
from wholestream._client.wrap_all import install
from wholestream._model import tally
from wholestream._model.log import show_warnings
from wholestream._model.options import resolve
from wholestream._model.options_file import find_function, with_values


class _LazyFunction:
    """A function that the file names. Its module may import an SDK, which is only half imported when we start."""

    def __init__(self, key: str, name: str, folder: str) -> None:
        self._place = key, name, folder

    @cached_property
    def _function(self) -> Any:
        return find_function(*self._place)

    def __call__(self, argument: object) -> Any:
        is_too_late = sys.is_finalizing() and "_function" not in vars(self)  # to import anything
        return None if is_too_late else self._function(argument)

    def __eq__(self, other: object) -> bool:
        """The app may have loaded the same file, and its subscribers should still hear each response once."""
        with suppress(ValueError, TypeError):
            return other is self or bool(self._function == other)
        return False


def start(given: str) -> None:
    """`given` is the value of the command's variable."""
    show_warnings()
    settings = json.loads(given)
    options = with_values(settings["table"], lambda key, name: _LazyFunction(key, name, settings["folder"]))
    if settings["observe"]:
        options["observe"] = True
        options["rules"] = [{**rule, "observe": True} for rule in options.get("rules", ())]
    if settings["verbose"] and not is_off():
        tally.start()
    install(resolve(options), yields=True)

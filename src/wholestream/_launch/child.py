"""What `wholestream run` does inside the program, once that is about to import an HTTP library."""

import json
import sys
from functools import cached_property
from typing import Any

from wholestream._client.switch import is_off
from wholestream._client.wrap_all import install
from wholestream._model import tally
from wholestream._model.log import show_warnings
from wholestream._model.options import resolve
from wholestream._model.options_file import find_function, with_values


class _LazyFunction:
    """A function that the options file names, and that is imported when it is first needed.

    Its module may import an SDK, which is only half imported when we start.
    """

    def __init__(self, key: str, name: str, folder: str) -> None:
        self._key = key
        self._name = name
        self._folder = folder

    @cached_property
    def _function(self) -> Any:
        return find_function(self._key, self._name, self._folder)

    def __call__(self, argument: object) -> Any:
        is_imported = "_function" in vars(self)
        if sys.is_finalizing() and not is_imported:  # it is too late to import anything
            return None
        return self._function(argument)

    def __eq__(self, other: object) -> bool:
        """Equal the function itself, so that it hears each response once even if the app loads the same file."""
        if other is self:
            return True
        try:
            return bool(self._function == other)
        except (ValueError, TypeError):
            return False


def start(given: str) -> None:
    """Protect this process. `given` is the JSON that the command has put in `WHOLESTREAM_RUN`."""
    show_warnings()
    settings = json.loads(given)
    options = with_values(settings["table"], lambda key, name: _LazyFunction(key, name, settings["folder"]))
    if settings["observe"]:
        options["observe"] = True
        options["rules"] = [{**rule, "observe": True} for rule in options.get("rules", ())]
    if settings["verbose"] and not is_off():
        tally.start()
    install(resolve(options), yields=True)

"""What `wholestream run` does inside the program, once that is about to import an HTTP library."""

import json
from functools import cached_property
from typing import Any

from wholestream._client.wrap_all import install
from wholestream._model.log import show_warnings
from wholestream._model.options import resolve
from wholestream._model.options_file import find_function, with_values


class _Named:
    """A function that the file names. Its module may import an SDK, which is only half imported when we start."""

    def __init__(self, key: str, name: str, folder: str) -> None:
        self._place = key, name, folder

    @cached_property
    def _function(self) -> Any:
        return find_function(*self._place)

    def __call__(self, argument: object) -> Any:
        return self._function(argument)


def start(given: str) -> None:
    """`given` is the value of the command's variable."""
    show_warnings()
    settings = json.loads(given)
    options = with_values(settings["table"], lambda key, name: _Named(key, name, settings["folder"]))
    if settings["observe"]:
        options["rules"] = [*options.get("rules", ()), {"observe": True}]  # as the last rule, it beats the file's
    install(resolve(options), yields=True)

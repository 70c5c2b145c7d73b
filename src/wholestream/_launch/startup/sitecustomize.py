"""Python runs this when it starts, since `wholestream run` has put this folder on its path.

It may be any Python 3, with or without wholestream. Importing wholestream and its import hook takes longer than a short
program runs, so this only waits for the first import that could lead to a model.
"""

import os
import sys
from _thread import RLock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_FIRST_SIGNS = ("httpx", "httpx2", "botocore", "google.genai", "wholestream._engine")


class _Waiter:
    """An import finder that finds what the others do, and starts wholestream before such a module runs."""

    def __init__(self, settings: str) -> None:
        self._settings = settings
        self._lock = RLock()
        self._has_started = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if self._has_started or name not in _FIRST_SIGNS:
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        return spec and self._starting_first(spec)

    def _starting_first(self, spec: "Any") -> "Any":
        if not hasattr(spec.loader, "exec_module"):
            return spec
        execute = spec.loader.exec_module

        def exec_module(module: "Any") -> None:
            self._start()  # not in `find_spec`, which holds the lock that every other thread's imports need
            execute(module)

        spec.loader.exec_module = exec_module
        return spec

    def _start(self) -> None:
        with self._lock:
            if self._has_started:
                return
            self._has_started = True
            try:
                from wholestream._launch.child import start

                start(self._settings)
            except Exception as error:
                if getattr(error, "name", None) != "wholestream":  # a Python that lacks it runs as before
                    print("wholestream: this process is not protected:", repr(error), file=sys.stderr)


def _run_the_one_that_this_hides() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    if "WHOLESTREAM_RUN" in os.environ:
        sys.meta_path.insert(0, _Waiter(os.environ["WHOLESTREAM_RUN"]))
    _run_the_one_that_this_hides()

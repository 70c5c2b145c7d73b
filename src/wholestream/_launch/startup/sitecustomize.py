"""Python runs this when it starts, since `wholestream run` has put this folder on its path.

That Python may be any version 3, with or without wholestream. Importing wholestream and its import hook takes longer
than a short program runs, so this only waits for the first import that could lead to a model.
"""

import os
import sys
from _thread import RLock

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_FIRST_SIGNS = ("httpx", "httpx2", "botocore", "google.genai", "wholestream._engine")


class _Waiter:
    """An import finder that finds what the others do, and starts wholestream before such a module runs."""

    def __init__(self, settings: str) -> None:
        self._settings = settings
        self._lock = RLock()
        self._is_starting = False
        self._has_started = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if self._has_started or name not in _FIRST_SIGNS:
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        for finder in others:
            spec = finder.find_spec(name, path, target)
            if spec:
                return self._starting_first(spec)
        return None

    def _starting_first(self, spec: "Any") -> "Any":
        """Make a module's loader start wholestream before it runs the module."""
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
            if self._is_starting:  # or it has started
                return
            self._is_starting = True
            try:
                from wholestream._launch.child import start

                start(self._settings)
            except Exception as error:
                if getattr(error, "name", None) != "wholestream":  # a Python that lacks it runs as before
                    print("wholestream: this process is not protected:", repr(error), file=sys.stderr)
            self._has_started = True  # only now, since another thread's import must wait for the lock until then


def _run_the_one_that_this_hides() -> None:
    """Run the `sitecustomize` that Python would have run without us, if there is one."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _put_us_first(variables: "Any") -> None:
    """Move our folder to the front of `PYTHONPATH` in an environment.

    Python runs only the first `sitecustomize`. Ours runs the next one too, but OpenTelemetry's does not.
    """
    if "WHOLESTREAM_RUN" not in variables:
        return
    folders = variables.get("PYTHONPATH", "").split(os.pathsep)
    others = [folder for folder in folders if folder not in ("", _HERE)]
    variables["PYTHONPATH"] = os.pathsep.join([_HERE, *others])


def _stay_first_across_exec() -> None:
    """Patch `os.exec*`, since `opentelemetry-instrument` puts its own folder first, and then becomes the program."""
    execv = os.execv
    execve = os.execve

    def execv_with_us_first(path: "Any", argv: "Any") -> "Any":
        _put_us_first(os.environ)
        return execv(path, argv)

    def execve_with_us_first(path: "Any", argv: "Any", env: "Any") -> "Any":
        variables = dict(env)
        _put_us_first(variables)
        return execve(path, argv, variables)

    if execve in os.supports_fd:
        os.supports_fd.add(execve_with_us_first)
    vars(os).update(execv=execv_with_us_first, execve=execve_with_us_first)  # all the other forms call these two


if __name__ == "sitecustomize":
    if "WHOLESTREAM_RUN" in os.environ:
        sys.meta_path.insert(0, _Waiter(os.environ["WHOLESTREAM_RUN"]))
        _stay_first_across_exec()
    try:
        _run_the_one_that_this_hides()
    finally:
        _put_us_first(os.environ)  # that one may have moved itself to the front, for the program's children

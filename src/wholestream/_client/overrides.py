"""`wholestream.options`: other options for some requests."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Unpack

from wholestream._model.options import Options, checked

_OVERRIDES: ContextVar[Options] = ContextVar("wholestream_options")


@contextmanager
def options(**overrides: Unpack[Options]) -> Iterator[None]:
    """Inside this block, in this thread or task, a wrapped client's requests use these options on top of its own.

    A request keeps the options that it started with. Blocks can be nested.
    """
    with _set_to(_OVERRIDES.get({}) | checked(overrides)):
        yield


def defaults(given: Options) -> AbstractContextManager[None]:
    """As `options`, but an enclosing block of the app's still has the last word."""
    return _set_to(given | _OVERRIDES.get({}))


@contextmanager
def _set_to(overrides: Options) -> Iterator[None]:
    token = _OVERRIDES.set(overrides)
    try:
        yield
    finally:
        _OVERRIDES.reset(token)


def with_overrides(base: Options) -> Options:
    overrides = _OVERRIDES.get(None)
    return base | overrides if overrides else base

"""`wholestream.options`: other options for some requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Unpack

from wholestream._model.options import Options, checked

_OVERRIDES: ContextVar[Options] = ContextVar("wholestream_options")


@contextmanager
def options(**overrides: Unpack[Options]) -> Iterator[None]:
    """Inside this block, in this thread or task, a wrapped client's requests use these options on top of its own.

    A request keeps the options that it started with. Blocks can be nested.
    """
    token = _OVERRIDES.set(_OVERRIDES.get({}) | checked(overrides))
    try:
        yield
    finally:
        _OVERRIDES.reset(token)


@contextmanager
def defaults(given: Options) -> Iterator[None]:
    """As `options`, but an enclosing block of the app's still has the last word."""
    token = _OVERRIDES.set(given | _OVERRIDES.get({}))
    try:
        yield
    finally:
        _OVERRIDES.reset(token)


def with_overrides(base: Options) -> Options:
    overrides = _OVERRIDES.get(None)
    return base | overrides if overrides else base

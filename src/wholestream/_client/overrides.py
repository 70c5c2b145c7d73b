"""`wholestream.options`: other options for some requests.

A context variable holds the open blocks. That is not enough for a block inside a generator:

- A web framework may run each step of the generator in another context. So its block is also found by its frame.
- An async generator shares the context of whoever iterates it, and after a `break` it is closed only some time later.
  So for that task, its block counts only while the generator is running.
"""

import inspect
import itertools
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from types import FrameType
from typing import Unpack

import anyio
import msgspec

from wholestream._model.options import Options, checked

# These drive a generator whose `yield` stands for the code that the block is meant for.
_LENDERS = ("contextlib", "anyio", "pytest_asyncio", "pytest_trio")


class _Scope(msgspec.Struct, eq=False):
    """One `with` statement."""

    options: Options
    rank: int  # a higher one wins
    task: int | None = None  # if it is in an async generator, the task that iterates that
    is_over: bool = False  # it was left in another context than the one that still holds it


_BLOCKS: ContextVar[tuple[_Scope, ...]] = ContextVar("wholestream_options", default=())
_in_generators: dict[int, list[_Scope]] = {}  # by the id of the generator's frame
_ranks = itertools.count(1)


@contextmanager
def options(**overrides: Unpack[Options]) -> Iterator[None]:
    """Inside this block, in this thread or task, a wrapped client's requests use these options on top of its own.

    A request keeps the options that it started with. Blocks can be nested, and can be inside a generator.
    """
    block = _Scope(checked(overrides), next(_ranks))
    generator = _place(block, sys._getframe(1))
    try:
        with _entered(block):
            yield
    finally:
        if generator:
            _in_generators[generator].remove(block)
            if not _in_generators[generator]:
                del _in_generators[generator]


def defaults(given: Options) -> AbstractContextManager[None]:
    """A client's own options, for a client that shares its HTTP client. Rules and the app's blocks override them."""
    return _entered(_Scope(given, rank=0))


def in_force() -> tuple[Options, Options]:
    """What the open blocks say: those of `defaults`, and those of the app."""
    blocks = _BLOCKS.get()
    given = Options()
    overrides = Options()
    if not (blocks or _in_generators):
        return given, overrides
    task = _task_id()
    counting = {block for block in blocks if not block.is_over and (block.task is None or block.task != task)}
    if _in_generators:
        for frame in _frames_from(sys._getframe()):
            counting.update(_in_generators.get(id(frame), ()))
    for block in sorted(counting, key=lambda block: block.rank):
        if block.rank:
            overrides.update(block.options)
        else:
            given.update(block.options)
    return given, overrides


@contextmanager
def _entered(block: _Scope) -> Iterator[None]:
    token = _BLOCKS.set((*(other for other in _BLOCKS.get() if not other.is_over), block))
    try:
        yield
    finally:
        rest = tuple(other for other in _BLOCKS.get() if other is not block)
        try:
            _BLOCKS.reset(token)
        except ValueError:  # this is another context
            block.is_over = True
        _BLOCKS.set(rest)  # a generator's block may end out of turn


def _place(block: _Scope, start: FrameType) -> int | None:
    """If the `with` statement is in a generator, note that, and return the id of the generator's frame."""
    frame = next((frame for frame in _frames_from(start) if _package_of(frame) != "contextlib"), start)
    flags = frame.f_code.co_flags
    if not flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
        return None
    if flags & inspect.CO_ASYNC_GENERATOR and not (frame.f_back and _package_of(frame.f_back) in _LENDERS):
        block.task = _task_id()
    _in_generators.setdefault(id(frame), []).append(block)
    return id(frame)


def _frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _task_id() -> int | None:
    with suppress(RuntimeError):  # there is no event loop
        return anyio.get_current_task().id
    return None

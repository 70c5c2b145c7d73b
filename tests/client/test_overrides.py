"""`options` inside generators. Each test asks whether a cut passes, as it does with `require_end=False`."""

import contextvars
from contextlib import asynccontextmanager, contextmanager

import anyio
import pytest

import wholestream
from tests.support import chunk, replaying, sdk_loop

CLIENT = wholestream.wrap(replaying([chunk("a")]))


def is_in_force():
    return sdk_loop(CLIENT)[1] is None


def test_a_block_holds_in_a_generator_whose_steps_each_run_in_another_context():
    def steps():
        with wholestream.options(require_end=False):
            yield is_in_force()
            yield is_in_force()
        yield is_in_force()

    generator = steps()
    contexts = [contextvars.copy_context() for _ in range(3)]
    assert [context.run(next, generator) for context in contexts] == [True, True, False]
    assert [context.run(is_in_force) for context in contexts] == [False] * 3


@pytest.mark.anyio
async def test_a_block_in_an_async_generator_ends_with_a_break():
    async def steps():
        with wholestream.options(require_end=False):
            await anyio.lowlevel.checkpoint()
            yield is_in_force(), await anyio.to_thread.run_sync(is_in_force)

    generator = steps()
    async for inside in generator:
        assert inside == (True, True)
        break
    assert not is_in_force()
    await generator.aclose()
    assert not is_in_force()


@pytest.mark.anyio
async def test_a_context_manager_of_the_apps_own_lends_its_block():
    @contextmanager
    def lenient():
        with wholestream.options(require_end=False):
            yield

    @asynccontextmanager
    async def lenient_too():
        with wholestream.options(require_end=False):
            yield

    with lenient():
        assert is_in_force()
    async with lenient_too():
        assert is_in_force()
    assert not is_in_force()


@pytest.fixture
async def lenient_fixture():
    with wholestream.options(require_end=False):
        yield


@pytest.mark.anyio
async def test_a_fixture_lends_its_block(lenient_fixture):
    assert is_in_force()


def test_it_works_as_a_decorator():
    assert wholestream.options(require_end=False)(is_in_force)() is True
    assert not is_in_force()


def test_a_block_that_ends_out_of_turn_leaves_the_others():
    def steps():
        with wholestream.options(strict=True):
            yield

    generator = steps()
    next(generator)
    with wholestream.options(require_end=False):
        generator.close()
        assert is_in_force()
    assert not is_in_force()

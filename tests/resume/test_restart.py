import gc
import logging
import weakref

import pytest

import wholestream
from tests.resume.script import OVERLOAD, Script, until
from tests.support import APIS, SDK_APIS, create, library_of, read_once, sdk, summary
from wholestream import Restart, TextDelta
from wholestream._model.log import warn_once
from wholestream.testing import FakeStream

FIRST, SECOND = "one two three four five six", "one two and another text"

SEEDED = {"seed": 1} | {
    key: {"seed": 1} for key in ("generationConfig", "options", "inferenceConfig", "generation_config")
}


def restarts_in(seen):
    return [delta for delta in seen.deltas if isinstance(delta, Restart)]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("request_fields", [{}, SEEDED], ids=["sampled", "replayed"])
def test_the_deltas_and_the_reply_begin_again_with_no_further_request(api, request_fields):
    second = bytes(FakeStream(SECOND, api=api)).replace(b"fake-1", b"fake-2")
    script = Script(until(FakeStream(FIRST, api=api), " five"), second, in_events=True)
    seen, alone = script.read(api, request_fields, restarts=True), read_once([second])
    [restart] = restarts_in(seen)
    assert type(restart.error) is wholestream.TruncatedError
    assert restart.error.reply.text == FIRST[:-4]
    assert seen.deltas[seen.deltas.index(restart) + 1 :] == alone.deltas
    assert seen.reply.native == alone.reply.native
    assert seen.reply.id == alone.reply.id
    assert seen.error is None
    assert len(script.requests) == 2


def test_a_seamless_step_comes_first():
    seen = Script(until(FakeStream(FIRST), " five"), FakeStream(FIRST)).read("chat", {"seed": 1}, restarts=True)
    assert seen.text == FIRST
    assert restarts_in(seen) == []


def test_a_replay_that_ends_early_is_a_restart():
    seen = Script(until(FakeStream(FIRST), " five"), FakeStream("one")).read("chat", {"seed": 1}, restarts=True)
    assert summary(seen.reply) == ("", "one", [], "stop")
    assert len(restarts_in(seen)) == 1


def test_the_screen_is_not_cleared_until_there_is_something_to_put_on_it():
    opening = next(iter(FakeStream(SECOND)))
    seen = Script(until(FakeStream(FIRST), " five"), 503, opening).read("chat", restarts=True)
    assert seen.text == FIRST[:-4]
    assert restarts_in(seen) == []
    assert type(seen.error) is wholestream.TruncatedError


def test_the_last_error_is_that_of_the_reply_on_the_screen():
    script = Script(until(FakeStream(FIRST), " five"), until(FakeStream(SECOND), " text") + OVERLOAD, 503)
    seen = script.read("chat", restarts=True)
    assert seen.error.reply.text == SECOND
    assert type(seen.error) is wholestream.ServerError


def test_think_tags_begin_again_too():
    script = Script(until(FakeStream("<think>a b c d e"), " e"), FakeStream("<think>x</think>y"))
    seen = read_once(script.open("chat"), restarts=True, think_tags=True)
    assert seen.reply.reasoning == "x"
    assert seen.text == "y"


def test_there_is_no_restart_unless_it_is_asked_for():
    script = Script(until(FakeStream(FIRST), " five"), FakeStream(SECOND))
    assert {type(delta) for delta in script.read("chat").deltas} == {TextDelta}
    assert len(script.requests) == 1


@pytest.mark.parametrize("iterator", [wholestream.deltas, wholestream.adeltas])
def test_text_refuses_it_and_a_source_that_cannot_restart_gets_a_warning(iterator, caplog):
    warn_once.cache_clear()
    with caplog.at_level(logging.WARNING, "wholestream"), pytest.raises(TypeError, match="cannot say"):
        iterator(FakeStream("a"), restarts=True).text()
    assert "not wrapped with resume" in caplog.text


@pytest.mark.parametrize("api", SDK_APIS)
def test_a_reply_restarts_under_the_real_sdks(api):
    script = Script(until(FakeStream(FIRST, api=api), " five"), FakeStream(SECOND, api=api), library=library_of(api))
    seen = read_once(create(wholestream.wrap(sdk(api, handler=script), resume=1), api), restarts=True)
    assert len(restarts_in(seen)) == 1
    assert seen.text == SECOND
    assert seen.error is None


def test_a_calls_arguments_are_live_where_the_reply_can_restart():
    whole = FakeStream("", tool_calls=[("f", "[1, 2, 3]")])
    script = Script(until(whole, " 2,"), FakeStream("", tool_calls=[("g", "{}")]), in_events=True)
    seen = script.read("chat", restarts=True)
    kinds = [type(delta) for delta in seen.deltas]
    assert wholestream.ToolCallDelta in kinds[: kinds.index(wholestream.Restart)]
    assert [call.name for call in seen.reply.tool_calls] == ["g"]


def test_a_restart_after_a_drop_leaks_no_request():
    script = Script((until(FakeStream("a b c d e f"), " e"), "ReadError"), FakeStream("x"))
    assert script.read("chat", restarts=True).text == "x"
    request = weakref.ref(script.requests[0])
    script.requests.clear()
    gc.collect()
    assert request() is None

"""`rules`, and the switch `WHOLESTREAM`."""

import pytest

import wholestream
from tests.support import STOP, URL, chunk, create, replaying, responder, sdk, sdk_loop
from wholestream._client.overrides import defaults
from wholestream._model.options import resolve
from wholestream.testing import FakeServer, FakeStream

CUT = FakeStream("a", faults=["cut"])


def is_cut(url="http://llm.invalid", model="m", **options):
    with wholestream.wrap(sdk(handler=CUT.respond, url=url), **options) as client:
        return sdk_loop(client, model=model)[1] is not None


@pytest.mark.parametrize(
    ("patterns", "matches"),
    [
        ({}, True),
        ({"host": "*.Local"}, True),
        ({"host": "gpu.local:8000"}, True),
        ({"host": "gpu.local:9000"}, False),
        ({"host": "local"}, False),
        ({"host": "http://gpu.local:8000"}, True),
        ({"host": "http://gpu.local/"}, True),
        ({"host": "http://gpu.local:8000/v1/"}, True),
        ({"host": "http://gpu.local:8000/v"}, False),
        ({"host": "http://other.local/v1"}, False),
        ({"model": "Qwen/*"}, True),
        ({"model": "qwen/*"}, False),
        ({"host": "gpu.*", "model": "gpt-*"}, False),
    ],
)
def test_a_rule_applies_where_its_host_and_its_model_match(patterns, matches):
    assert is_cut("http://u:p@gpu.local:8000", "Qwen/3", rules=[patterns | {"require_end": False}]) != matches


def test_a_rule_knows_a_model_that_is_in_the_path(library):
    handler = FakeStream("a", api="gemini", faults=["cut"]).respond
    rules = [{"model": "gemini-*", "require_end": False}]
    client = wholestream.wrap(library.Client(transport=library.MockTransport(handler)), rules=rules)
    urls = [f"http://llm.invalid/models/{model}:streamGenerateContent" for model in ("gemini-3", "gemma")]
    assert [wholestream.report_of(client.post(url, json={})).outcome for url in urls] == ["whole", "cut"]


def test_every_rule_applies_in_order_and_a_block_has_the_last_word():
    ends, rules = [], [{"require_end": False}, {"model": "strict", "require_end": True}]
    assert not is_cut(rules=[*rules, {"on_end": ends.append}])
    assert len(ends) == 1
    assert is_cut(model="strict", rules=rules)
    with wholestream.options(require_end=True):
        assert is_cut(rules=rules)
    with wholestream.options(rules=[]):
        assert is_cut(rules=rules)


def test_a_rule_can_resume_under_wrap_all():
    server = FakeServer(CUT, FakeStream("b"))
    with wholestream.wrap_all(hold="reply", rules=[{"host": "llm.*", "resume": 1}]):
        assert sdk_loop(sdk(handler=server.respond)) == ("b", None)


@pytest.mark.parametrize(
    ("rules", "error", "words"),
    [
        ({"host": "a"}, ValueError, "rules must be a list of dicts"),
        ([{}, {"hots": "a"}], TypeError, "rule 2: unknown option 'hots'"),
        ([{"model": ["a"]}], ValueError, "rule 1: model must be a shell pattern"),
        ([{"resume": -1}], ValueError, "rule 1: resume must be"),
        ([{"rules": []}], ValueError, "rules cannot be inside a rule"),
        ([{"hold": "reply"}], ValueError, "needs resume"),
    ],
)
def test_a_bad_rule_is_refused_at_once(rules, error, words):
    with pytest.raises(error, match=words):
        wholestream.wrap_all(rules=rules)


def test_rules_need_a_request():
    with pytest.raises(TypeError, match="give rules to wrap"):
        wholestream.repair([], rules=[{"strict": True}])


@pytest.mark.parametrize("entry", ["wrap", "wrap_all", "transport"])
@pytest.mark.parametrize(
    ("value", "changes", "hears"),
    [("off", 0, 0), (" OFF ", 0, 0), ("Observe", 0, 1), ("on", 1, 1), ("", 1, 1), ("maybe", 1, 1)],
)
def test_the_switch_overrides_the_code(monkeypatch, library, entry, value, changes, hears):
    ends, body = [], chunk(b"\xff")
    options, transport = {"on_end": ends.append}, library.MockTransport(responder(library, [body]))
    if entry == "transport":
        transport = getattr(wholestream, library.__name__).Transport(transport, **options)
    client = library.Client(transport=transport)
    if entry == "wrap":
        wholestream.wrap(client, **options)
    monkeypatch.setenv("WHOLESTREAM", value)
    with wholestream.wrap_all(**options), wholestream.options(observe=False), wholestream.subscribe(ends.append):
        response = client.post(URL, json={"model": "m", "stream": True})
    report = wholestream.report_of(response)
    assert (response.content != body) == changes
    assert len(ends) == 2 * hears
    assert report.model == "m"
    assert report.outcome == ("cut" if hears else None)
    assert report.observed == (hears and not changes)


def test_a_value_that_means_nothing_gives_one_warning(monkeypatch, caplog):
    monkeypatch.setenv("WHOLESTREAM", "0\n")
    assert [is_cut(), is_cut()] == [True, True]
    assert caplog.text.count('WHOLESTREAM is "0\\n", which changes nothing') == 1


@pytest.mark.parametrize("value", ["off", "observe"])
def test_the_iterators_still_work(monkeypatch, value):
    monkeypatch.setenv("WHOLESTREAM", value)
    client = wholestream.wrap(replaying([chunk(b"\xc3"), chunk(b"\xa9"), STOP]), resume=2, hold="reply")
    with wholestream.deltas(create(client), restarts=True) as deltas:
        list(deltas)
    assert deltas.reply.text == "é"
    assert deltas.report.outcome == "whole"
    assert deltas.report.observed is False
    unmarked = create(wholestream.wrap(replaying(CUT), require_end=False))
    assert list(wholestream.deltas(unmarked).text()) == ["a"]


def test_rules_override_the_options_of_a_client_that_shares_its_http_client():
    with defaults(resolve({"rules": [{"require_end": False}]})):
        assert not is_cut()

import re
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wholestream
from tests import mutations
from tests.corpus import CASES
from tests.effort import tries
from tests.support import DONE, SDK_APIS, STOP, chunk, read_once, typed
from wholestream._engine.engine import Engine
from wholestream._model import payload
from wholestream.testing import FakeStream

WARM = [chunk("w")] * 5


def outcome(reads, **options):
    repairs = []
    out = b"".join(wholestream.repair(reads, on_repair=repairs.append, **options))
    seen = read_once(reads, **options)
    return out, repairs, repr(seen.deltas), seen.reader.replies, repr(seen.reply.native), repr(seen.error)


def assert_both_paths_agree(reads, **options):
    with patch("wholestream._engine.engine.template_of", return_value=None):
        in_full = outcome(reads, **options)
    assert outcome(reads, **options) == in_full


def frames_read_in_full(reads, **options):
    with patch.object(Engine, "_take_value", autospec=True, side_effect=Engine._take_value) as take_item:
        assert read_once(reads, **options).error is None
    return take_item.call_count


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("cut", [list, lambda events: [b"".join(events)]], ids=["an event a read", "one read"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_healthy_deltas_are_not_parsed(api, cut, line_end):
    text = "word 你好 😀 " * 100
    more = {} if api == "completions" else {"reasoning": text, "tool_calls": [("f", f'["{text}"]')]}
    events = [event.replace(b"\n", line_end) for event in FakeStream(text, api=api, **more)]
    assert read_once(cut(events), api=api).text == text
    assert frames_read_in_full(cut(events), api=api) < 20


def test_the_patch_turns_the_fast_path_off():
    with patch("wholestream._engine.engine.template_of", return_value=None):
        assert frames_read_in_full([*WARM, STOP]) == len(WARM) + 2


@pytest.mark.parametrize(
    "vary",
    [
        lambda event, n: event.replace(b"}]}", b'}],"obfuscation":"x%d"}' % n),
        lambda event, n: event.replace(b'"created":1', b'"created":%d' % n),
        lambda event, n: event.replace(b"}]}", b'}],"x":{}%s}' % (b" " * n)),
        lambda event, n: event.replace(b'"id":"', b'"id":"chatcmpl-%x-' % n),
        lambda event, n: chunk(refusal=f"é{n}"),
        lambda event, n: chunk(reasoning=f"é{n}", reasoning_content=f"é{n}"),
        lambda event, n: chunk(f"é{n}").replace("é".encode(), b"\\u00e9"),
    ],
    ids=["padding", "time", "spaces", "id", "refusal", "two names", "escapes"],
)
def test_what_real_servers_vary_stays_on_the_fast_path(vary):
    reads = [*(vary(chunk("w"), n) for n in range(50)), STOP]
    assert frames_read_in_full(reads) == 3
    assert_both_paths_agree(reads)


@tries(400)
@given(st.sampled_from(sorted(name for name in CASES if name.endswith(".sse"))), st.randoms(use_true_random=True))
def test_both_paths_agree_on_any_stream(name, random):
    """Each event is repeated first, so that a changed one follows a template that it resembles."""
    api = CASES[name]["api"]
    events = re.split(rb"(?<=\n\n)", CASES[name]["body"])[:40]
    body = b"".join(event * (3 if b"delta" in event else 1) for event in events)
    for _ in range(3):
        body = mutations.mutate(body, random)
    assert_both_paths_agree(
        re.split(rb"(?<=\n\n)", body), api=None if api == "other" else api, fix=random.choice([[], ["chunk_shape"]])
    )


def test_a_fault_that_is_in_every_event_stays_on_the_fast_path():
    reads = list(FakeStream('a, "b" é ' * 50, reasoning="hm " * 50, faults=["repeated_role"]))
    assert frames_read_in_full(reads, fix=["chunk_shape"]) < 20
    assert_both_paths_agree(reads, fix=["chunk_shape"])


def test_a_replacement_in_reasoning_details_is_reported():
    def thought(detail):
        return chunk(reasoning="a", reasoning_details=[{"type": "reasoning.text", "text": detail}])

    assert read_once([*[thought("a")] * 5, thought("\ufffd"), chunk("b"), STOP]).kinds == {"server_replacement"}


def test_a_call_id_decides_which_call_a_responses_delta_belongs_to():
    def piece(call_id):
        return typed("response.function_call_arguments.delta", call_id=call_id, output_index=0, delta="1")

    items = [{"type": "function_call", "call_id": name, "name": name, "arguments": ""} for name in "ab"]
    reads = [typed("response.output_item.added", output_index=0, item=item) for item in items]
    reads += [piece("a"), piece("a"), piece("a"), piece("b")]
    assert [call.arguments for call in read_once(reads).reply.tool_calls] == ["111", "1"]


@pytest.mark.parametrize(
    "text",
    [
        *(b"", b"\xff", b"\xe4\xbd", b"\\ud83d", b"\\ufffd", b"\xef\xbf\xbd", b"\x1b", b"\n", b"\r", b"\\", b'"'),
        *(
            b'a","refusal":"b',
            b'a"},"finish_reason":"error","x":{"a":"',
            b'a"},"finish_reason":null}]}\n\n' + WARM[0][:-28],
        ),
    ],
)
def test_an_event_that_only_resembles_the_last_is_read_in_full(text):
    assert_both_paths_agree([*WARM, chunk("@").replace(b"@", text), chunk("z"), STOP])


@pytest.mark.parametrize("word", ["m", "content", "c", "a"])
def test_a_text_that_equals_another_field_is_not_mistaken_for_it(word):
    other_model = chunk(word).replace(b'"model":"m"', b'"model":"other"')
    assert read_once([chunk(word)] * 5 + [other_model, STOP]).text == word * 6


def test_an_invalid_byte_in_a_skipped_field_is_found():
    assert "\ufffd" in b"".join(wholestream.repair([*WARM, chunk("w", vendor="\udcff"), STOP])).decode()


@pytest.mark.parametrize("padding", [b"x7", b"", b"\xff", b'x","error":"boom', b"x\\", b"x\n"])
def test_padding_that_is_not_plain_is_read_in_full(padding):
    def padded(text):
        return chunk("w").replace(b"}]}", b'}],"obfuscation":"%s"}' % text)

    reads = [*(padded(b"%d" % number) for number in range(5)), padded(padding), STOP]
    assert_both_paths_agree(reads)


def with_tokens(text, *tokens, **delta):
    logprobs = {"content": [{"token": "t", "bytes": list(token), "top_logprobs": []} for token in tokens]}
    return chunk(text, extra={"logprobs": logprobs}, **delta)


ODD_CHUNKS = [
    with_tokens("a", b"a"),
    with_tokens("", b"\xe4"),
    with_tokens(" ", b" \xe4"),
    with_tokens("\ufffd", b"\xbd\xa0"),
    with_tokens("", "\ufffd".encode()),
    with_tokens(None, b"b", reasoning="b"),
    chunk("b", index=1),
    chunk("c", index=1, finish="stop"),
    chunk(b"\xe4"),
    chunk(b"\xbd\xa0"),
    chunk("\ud83d"),
    chunk(20),
    chunk("d", extra={"note": "\udcff"}),
    chunk("d", extra={"note": "\ud83d"}),
    chunk("e", extra={"error": {"message": "no"}}),
    chunk(finish="stop"),
    chunk(tool_calls=[{"function": {"name": "f"}}]),
    DONE,
]


@tries(300)
@given(st.lists(st.sampled_from(ODD_CHUNKS), max_size=8))
def test_skimming_changes_nothing(reads):
    def result(reads):
        repairs = []
        return b"".join(wholestream.repair(reads, api="chat", on_repair=repairs.append)), repairs

    reads = [with_tokens(None, b"hm", reasoning="hm"), *reads]
    assert result(reads) == result([b"".join(reads)])


@pytest.mark.parametrize("pair", [[with_tokens("a", b"a")] * 2, [chunk("a"), chunk("b", index=1)]])
def test_chunks_with_logprobs_or_of_several_choices_are_not_built(monkeypatch, pair):
    built, read_json = [], payload._read_strictly
    monkeypatch.setattr(payload, "_read_strictly", lambda data: built.append(data) or read_json(data))
    reads = [*pair * 50, DONE]
    assert list(wholestream.repair(reads, api="chat")) == reads
    assert len(built) < 5


def test_skimmed_text_after_a_finish_reason_opens_the_choice_again():
    reads = [with_tokens("a", b"a"), chunk(finish="stop"), with_tokens("b", b"b")]
    assert b"truncated" in b"".join(wholestream.repair(reads, api="chat"))

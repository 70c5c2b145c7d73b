import pytest

import wholestream
from tests.support import APIS, STOP, chunk, read_once
from wholestream._engine.mender import Mender
from wholestream.testing import FakeStream

WARM = [chunk("w")] * 5


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("cut", [list, lambda events: [b"".join(events)]], ids=["an event a read", "one read"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_healthy_deltas_are_not_rebuilt(api, cut, line_end, monkeypatch):
    slow, take = [], Mender.take
    monkeypatch.setattr(Mender, "take", lambda self, frame: (slow.append(frame), take(self, frame)))
    text = "word 你好 😀 " * 100
    more = {} if api == "completions" else {"reasoning": text, "tool_calls": [("f", f'["{text}"]')]}
    events = [event.replace(b"\n", line_end) for event in FakeStream(text, api=api, **more)]
    assert read_once(cut(events), api=api).text == text
    assert len(slow) < 20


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
    reads = [*WARM, chunk("@").replace(b"@", text), chunk("z"), STOP]
    fast, slow = read_once(reads), read_once(reads, token_bytes=bytes)  # that option reads every event in full
    assert (fast.deltas, fast.kinds, repr(fast.error)) == (slow.deltas, slow.kinds, repr(slow.error))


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
    assert list(wholestream.repair(reads)) == list(wholestream.repair(reads, token_bytes=bytes))

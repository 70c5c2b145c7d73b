"""A reply is built in steps, and each step must show all that has changed."""

import wholestream
from tests.support import STOP, chunk, typed
from wholestream import TextDelta


def test_the_history_of_a_reply_that_is_still_growing_is_never_stale():
    with wholestream.deltas([*(chunk(reasoning=text) for text in "abcd"), chunk("e"), STOP]) as deltas:
        seen = [deltas.reply.to_history(reasoning=True)[0]["reasoning"] for _ in deltas]
    assert seen[:4] == ["a", "ab", "abc", "abcd"]


def test_a_call_that_was_read_and_is_then_withdrawn_leaves_the_reply():
    blocks = [{"type": "tool_use", "id": "a", "name": "f"}, {"type": "fallback"}, {"type": "text", "text": "Hi"}]
    reads = [typed("message_start", message={})]
    reads += [typed("content_block_start", index=index, content_block=block) for index, block in enumerate(blocks)]
    with wholestream.deltas(reads, require_end=False) as deltas:
        counts = [(isinstance(delta, TextDelta), len(deltas.reply.tool_calls)) for delta in deltas]
    assert counts[-2:] == [(False, 1), (True, 0)]

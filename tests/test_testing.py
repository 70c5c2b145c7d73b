import pytest

from tests.support import SDK_APIS, SDK_ERRORS, replaying, sdk_helper, sdk_loop, whole_text
from wholestream.testing import FakeStream


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("faults", [[], ["split_reads"], ["cut"]])
def test_the_stock_sdk_reads_these_without_complaint(api, faults):
    assert sdk_loop(replaying(FakeStream(" héllo\n😀 ", api=api, faults=faults), api), api) == (" héllo\n😀 ", None)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_stock_sdks_helper_accepts_a_healthy_one(api):
    stream = FakeStream("a b", api=api, reasoning="hm", tool_calls=[("f", '{"a": 1}')])
    assert whole_text(sdk_helper(replaying(stream, api), api), api) == "a b"


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("fault", ["split_bytes", "split_surrogates", "invalid_bytes", "error"])
def test_each_fault_troubles_the_stock_sdk(api, fault):
    client = replaying(FakeStream("é😀", api=api, faults=[fault]), api)
    assert sdk_loop(client, api, (*SDK_ERRORS, UnicodeDecodeError)) != ("é😀", None)


def test_split_reads_are_single_bytes():
    assert {len(read) for read in FakeStream("é", faults=["split_reads"])} == {1}


@pytest.mark.parametrize(
    ("arguments", "accepted"),
    [
        ({"api": "telnet"}, "chat, completions"),
        ({"faults": "cut"}, "split_reads"),
        ({"api": "completions", "reasoning": "x"}, "no reasoning"),
    ],
)
def test_a_bad_argument_is_refused(arguments, accepted):
    with pytest.raises(ValueError, match=accepted):
        FakeStream("a", **arguments)

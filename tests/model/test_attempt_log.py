import pytest

import wholestream
from tests.corpus import cases
from tests.resume.script import Script
from tests.support import APIS, read
from wholestream.testing import FakeStream


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("resume", [0, 1])
def test_a_healthy_reply_has_one_entry_with_its_usage(api, resume):
    body = bytes(FakeStream("a b c d e f g", api=api))
    response = Script(body).open(api, resume=resume)
    response.read()
    [entry] = wholestream.report_of(response).attempt_log
    assert entry.step == "first"
    assert entry.status == 200
    assert entry.error is None
    assert entry.seconds > 0
    assert entry.usage == read(body, api=api).reply.usage


@cases(lambda case: case["stream"] and case["api"] in APIS)
def test_the_usage_is_that_of_the_reply(case):
    seen = read(case["body"], api=case["api"])
    usage = seen.reader.report.attempt_log[0].usage
    assert (usage and usage.output_tokens) == (seen.reply.usage and seen.reply.usage.output_tokens)

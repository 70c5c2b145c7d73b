import json

import pytest

import wholestream
from tests.resume.script import Script
from tests.support import DONE, STOP, chunk, data
from wholestream._delivery.commands import Head
from wholestream._resume.setbacks import Prospect, setback_of_status
from wholestream.testing import FakeStream

WHOLE = FakeStream("whole")


def error(**fields):
    return data({"error": {"message": "No."} | fields})


@pytest.mark.parametrize(
    "failure",
    [
        error(),
        error(type="upstream_error", message="stream_read_error"),
        error(type="invalid_request_error", code="rate_limit_exceeded"),
        error(type="invalid_request_error", code="tool_use_failed", status_code=400),
        error(message="error parsing tool call: invalid character ']' after object key"),
        error(message="""error parsing tool call: raw='{"q": "flagged", "then": "retry in 9 hours"', err=EOF"""),
        error(message="Failed to parse input at pos 12: what is a context window?"),
        error(message="model runner has unexpectedly stopped"),
        chunk("lost")[:60] + b"\n\n",
        chunk(finish="error"),
        chunk("Troms\ufffd"),
    ],
)
def test_a_failure_that_is_not_known_to_last_is_asked_for_again(failure):
    seen = Script(chunk("half") + failure + STOP + DONE, WHOLE).read("chat", hold="reply", strict=True)
    assert seen.text == "whole"
    assert seen.error is None


def test_so_is_a_body_that_cannot_be_decompressed():
    assert Script((b"", "DecodingError"), WHOLE).read("chat").text == "whole"


def test_retryable_still_means_that_the_failure_is_known_to_pass():
    assert Script(error()).read("chat").error.retryable is False


@pytest.mark.parametrize(
    "failure",
    [
        error(code="context_length_exceeded"),
        error(code="insufficient_quota"),
        error(code="invalid_api_key"),
        error(code="content_policy_violation"),
        error(code=500, message="the request exceeds the available context size"),
        error(message="model 'x' not found"),
        chunk("x" * 999),
    ],
)
def test_a_failure_that_lasts_is_not(failure):
    script = Script(failure, WHOLE)
    assert script.read("chat", hold="reply", max_event_bytes=900).error
    assert len(script.requests) == 1


@pytest.mark.parametrize(
    ("status", "fields", "prospect"),
    [
        (429, {"status": "RESOURCE_EXHAUSTED", "message": "You exceeded your current quota."}, Prospect.MAY_PASS),
        (529, {"type": "overloaded_error"}, Prospect.MAY_PASS),
        (400, {"code": "tool_use_failed"}, Prospect.MAY_PASS),
        (400, {"message": "prompt is too long: 210000 tokens"}, Prospect.LASTS_HERE),
        (400, {"type": "invalid_request_error", "message": "Your credit balance is too low"}, Prospect.LASTS_HERE),
        (404, {"type": "invalid_request_error", "code": "model_not_found"}, Prospect.LASTS_HERE),
        (402, {}, Prospect.LASTS_HERE),
        (400, {"message": "The provided model identifier is invalid."}, Prospect.LASTS_HERE),
        (400, {"message": "m is not a valid model ID"}, Prospect.LASTS_HERE),
        (400, {"type": "invalid_request_error", "message": "Model Not Exist"}, Prospect.LASTS_HERE),
        (400, {"message": "This model's maximum prompt length is 131072."}, Prospect.LASTS_HERE),
        (400, {"message": "You have reached your specified API usage limits."}, Prospect.LASTS_HERE),
        (403, {"message": "Key limit exceeded"}, Prospect.LASTS_HERE),
        (500, {"message": "invalid model output"}, Prospect.MAY_PASS),
        (400, {"message": "Invalid value for 'temperature'."}, Prospect.LASTS),
        (400, {"code": "content_filter", "message": "It is beyond our usage limits."}, Prospect.LASTS),
        (400, {"message": "Your request was flagged."}, Prospect.LASTS),
        (401, {"code": "rate_limit"}, Prospect.LASTS),
        (403, {}, Prospect.LASTS),
        (422, {}, Prospect.LASTS),
    ],
)
def test_a_status_is_sorted_by_the_same_rule(status, fields, prospect):
    assert setback_of_status(Head(status, {}), json.dumps({"error": fields}).encode()).prospect is prospect


def test_bedrocks_label_is_read_from_its_header():
    head = Head(400, {"x-amzn-errortype": "ServiceQuotaExceededException"})
    assert setback_of_status(head, b'{"message": "No."}').prospect is Prospect.LASTS_HERE


def test_the_report_has_each_attempt_and_names_the_one_that_the_app_got():
    def answered(body, request_id, status=200):
        headers = {"content-type": "text/event-stream", "x-request-id": request_id}
        return Script().library.Response(status, headers=headers, content=bytes(body))

    billed = data({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}})
    answers = [answered(chunk("half") + billed, "a"), answered(b"", "b", 503)]
    report = Script(*answers, answered(WHOLE, "c")).read("chat", hold="reply").reader.report
    assert [entry.step for entry in report.attempt_log] == ["first", "retry", "retry"]
    assert [entry.request_id for entry in report.attempt_log] == ["a", "b", "c"]
    assert [entry.status for entry in report.attempt_log] == [200, 503, 200]
    assert [type(entry.error) for entry in report.attempt_log[:2]] == [
        wholestream.TruncatedError,
        wholestream.ServerError,
    ]
    assert report.attempt_log[0].usage.output_tokens == 3
    assert report.request_id == "c"
    assert Script(*answers).read("chat", hold="reply").reader.report.request_id == "a"

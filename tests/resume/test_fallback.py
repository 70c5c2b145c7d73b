import json
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wholestream
from tests.resume.script import OVERLOAD, Script, until
from tests.support import APIS, LIBRARIES, SSE, read_once
from wholestream.testing import FakeStream

HTTP = LIBRARIES[-1]
LONG = "one two three four five six"
WHOLE = FakeStream("spare reply")
CUT = until(FakeStream(LONG), " five")
SPARE = {"base_url": "http://spare.invalid/base", "api_key": "spare-key", "model": "spare"}
AGENT = {"preset": "agent", "fallback": [SPARE]}
FULL = HTTP.Response(400, json={"error": {"code": "context_length_exceeded"}})


def hosts(script):
    return " ".join(request.url.host.partition(".")[0] for request in script.requests)


def by_host(own, spare=WHOLE):
    return Script(lambda request: own if request.url.host == "llm.invalid" else spare)


@pytest.mark.parametrize(
    ("failure", "asked"),
    [
        (CUT, "llm llm spare"),
        (OVERLOAD, "llm llm spare"),
        (503, "llm llm spare"),
        (HTTP.ConnectError("refused"), "llm llm spare"),
        (429, "llm spare"),  # it asks for 3 s
        (HTTP.ReadTimeout("silent"), "llm spare"),
        ((CUT, "ReadTimeout"), "llm spare"),
        (FULL, "llm spare"),
        (404, "llm spare"),
    ],
)
def test_the_next_target_gets_its_turn_as_the_policy_says(failure, asked):
    script = by_host(failure)
    seen = script.read("chat", **AGENT)
    assert seen.text == "spare reply"
    assert hosts(script) == asked
    assert seen.reader.report.url == "http://spare.invalid/base/chat/completions"
    assert seen.reader.report.model == "spare"
    assert len(seen.reader.report.attempt_log) == len(script.requests)


@pytest.mark.parametrize("status", [400, 401, 403])
def test_a_failure_that_lasts_goes_nowhere_and_gets_a_report(status):
    reports = []
    script = by_host(status)
    assert script.open("chat", on_end=reports.append, **AGENT).status_code == status
    assert hosts(script) == "llm"
    assert [(report.outcome, report.attempt_log[0].status) for report in reports] == [("failed", status)]


def test_if_all_fail_the_app_gets_the_first_response_and_the_sdk_must_not_retry_it():
    script = by_host(HTTP.Response(503, json={"error": "first"}), 500)
    response = script.open("chat", **AGENT)
    assert json.loads(response.read()) == {"error": "first"}
    assert response.headers["x-should-retry"] == "false"
    assert hosts(script) == "llm llm spare spare spare spare"


@pytest.mark.parametrize("refusal", [401, HTTP.Response(307, headers={"location": "http://third.invalid"})])
def test_a_fallback_that_refuses_is_passed_over(refusal):
    script = Script(503, 503, refusal, WHOLE)
    assert script.read("chat", **AGENT).text == "spare reply"
    assert hosts(script) == "llm llm spare llm"


def test_the_apps_error_says_that_a_fallbacks_key_was_refused():
    error = Script(CUT, CUT, 401, CUT).read("chat", **AGENT).error
    assert type(error) is wholestream.TruncatedError
    assert "status 401" in str(error)


def test_within_the_time_the_targets_take_turns():
    script = Script(*[503] * 4, WHOLE)
    assert script.read("chat", resume_within=60, **AGENT).text == "spare reply"
    assert hosts(script) == "llm llm spare spare llm"


@pytest.mark.parametrize(
    ("api", "path", "header"),
    [
        ("chat", "/base/chat/completions", "authorization"),
        ("completions", "/base/completions", "authorization"),
        ("responses", "/base/responses", "authorization"),
        ("messages", "/base/v1/messages", "x-api-key"),
        ("gemini", "/base/v1/models/spare:streamGenerateContent", "x-goog-api-key"),
        ("ollama", "/base/api/chat", "authorization"),
        ("converse", "/base/model/spare/converse-stream", "authorization"),
        ("cohere", "/base/v2/chat", "authorization"),
        ("interactions", "/base/v1/interactions", "x-goog-api-key"),
    ],
)
def test_another_host_is_asked_as_its_sdk_would_and_gets_nothing_of_the_first(api, path, header):
    secrets = {"authorization": "Bearer secret", "x-api-key": "secret", "cookie": "secret", "x-team": "secret"}
    script = by_host(404, FakeStream("a", api=api))
    assert (
        read_once(script.open(api, {"prompt": "", "input": ""}, secrets | {"user-agent": "secret"}, **AGENT)).text
        == "a"
    )
    request = script.requests[1]
    assert request.url.path == path
    assert request.headers[header].endswith("spare-key")
    assert "secret" not in str(dict(request.headers))
    assert "spare" in (script.bodies[1].get("model"), *request.url.path.replace(":", "/").split("/"))


def test_without_a_key_of_its_own_another_host_gets_none_and_its_cookies_stay_there():
    spare = HTTP.Response(200, headers=SSE | {"set-cookie": "a=b"}, content=bytes(WHOLE))
    script = by_host(404, spare)
    fallback = [{"base_url": "http://llm.invalid:81"}]
    script.answers = [404, spare]
    response = script.open("chat", headers={"authorization": "Bearer secret"}, resume=1, fallback=fallback)
    assert "authorization" not in script.requests[1].headers
    assert "set-cookie" not in response.headers


@pytest.mark.parametrize(("more", "key"), [({}, "Bearer own"), ({"api_key": "other"}, "Bearer other")])
def test_another_model_on_the_same_host_keeps_the_headers(more, key):
    script = Script(404, WHOLE)
    script.open("chat", headers={"authorization": "Bearer own", "x-team": "a"}, fallback=[{"model": "small"} | more])
    assert script.bodies[1] == script.bodies[0] | {"model": "small"}
    assert script.requests[1].headers["authorization"] == key
    assert script.requests[1].headers["x-team"] == "a"


def test_an_unstreamed_request_falls_back_too():
    script = by_host(503, {"choices": [{"index": 0, "message": {"content": "a"}, "finish_reason": "stop"}]})
    response = script.open("chat", {"stream": False}, **AGENT)
    assert json.loads(response.read())["choices"][0]["message"]["content"] == "a"


@pytest.mark.parametrize(
    "fields",
    [{"previous_response_id": "r"}, {"input": [{"type": "input_file", "file_id": "file-1"}]}, {"conversation": "c"}],
)
def test_a_request_that_refers_to_what_its_host_stores_stays_there(fields):
    script = by_host(503)
    assert script.open("responses", {"input": ""} | fields, **AGENT).status_code == 503
    assert "spare" not in hosts(script)


def test_a_request_that_can_act_moves_only_if_it_has_surely_not_run():
    acting = {"tools": [{"type": "web_search"}]}
    assert by_host(503).read("chat", acting, **AGENT).text == "spare reply"
    assert by_host(HTTP.ConnectError("refused")).read("chat", acting, **AGENT).text == "spare reply"
    script = by_host(HTTP.ReadError("reset"))
    with pytest.raises(HTTP.ReadError):
        script.open("chat", acting, **AGENT)
    assert hosts(script) == "llm"
    script = by_host(504)
    assert script.open("chat", acting, resume_within=60, **AGENT).status_code == 504
    assert hosts(script) == "llm"


def test_live_text_moves_only_by_a_restart():
    options = {"preset": "chat", "fallback": [SPARE]}
    script = by_host(CUT)
    assert script.read("chat", {"temperature": 0}, **options).error
    assert "spare" not in hosts(script)
    assert by_host(CUT).read("chat", restarts=True, **options).reply.text == "spare reply"


def test_new_requests_keep_away_for_longer_each_time_and_then_come_back(time, caplog):
    script = by_host(503)

    def asked_after(seconds):
        time.now += seconds
        script.requests.clear()
        assert script.read("chat", **AGENT).error is None
        return hosts(script)

    with caplog.at_level(logging.WARNING, "wholestream"):
        assert asked_after(0) == "llm llm spare"
        assert [asked_after(0.6), asked_after(0.6)] == ["spare", "llm spare"]
        assert [asked_after(1.9), asked_after(0.2)] == ["spare", "llm spare"]
        script.answers = [WHOLE]
        assert [asked_after(3.9), asked_after(0.2), asked_after(0)] == ["spare", "llm", "llm"]
    assert caplog.messages == [
        "leaving m at llm.invalid for spare at spare.invalid, since the server answered 503",
        "m at llm.invalid is back",
    ]


def test_a_signed_request_says_at_once_that_it_has_no_fallback(caplog):
    script = by_host(WHOLE)
    with caplog.at_level(logging.WARNING, "wholestream"):
        script.open("chat", headers={"authorization": "AWS4-HMAC-SHA256 x"}, **AGENT).read()
    assert "its requests are signed" in caplog.text


FAILURES = ["cut", "drop", "timeout", "error", "empty", "unreachable", "no head", 307, 400, 401, 404, 429, 500]


@given(
    api=st.sampled_from(APIS),
    plan=st.lists(st.sampled_from([*FAILURES, "whole"]), min_size=1, max_size=10),
    spares=st.integers(0, 3),
    resume=st.integers(1, 3),
)
def test_whatever_fails_the_app_gets_one_attempts_reply_or_an_error(api, plan, spares, resume):
    def answer(request):
        number = len(script.requests)
        kind = plan[min(number, len(plan)) - 1]
        whole = FakeStream(f"{number} {LONG}", api=api)
        cut = until(whole, " five")
        answers = {
            "whole": whole,
            "cut": cut,
            "drop": (cut, "ReadError"),
            "timeout": (cut, "ReadTimeout"),
            "error": FakeStream(f"{number} one", api=api, faults=["error"]),
            "empty": FakeStream("", api=api, faults=["empty"]),
            "unreachable": HTTP.ConnectError("refused"),
            "no head": HTTP.ReadTimeout("silent"),
        }
        return answers.get(kind, kind)

    script = Script(answer)
    fallback = [{"base_url": f"http://host{n}.invalid", "api_key": f"key-of-host{n}"} for n in range(spares)]
    options = {"preset": "agent", "resume": resume, "fallback": fallback}
    try:
        response = script.open(api, {"prompt": "", "input": ""}, {"authorization": "key-of-llm"}, **options)
    except HTTP.TransportError:
        response = None
    if response and response.status_code == 200:
        seen = read_once(response)
        assert seen.text == ("" if seen.error else f"{len(script.requests)} {LONG}")
        assert seen.error is None or isinstance(seen.error, wholestream.StreamError)
        assert "key-of" not in repr((seen.reader.report, seen.reader.report.attempt_log))

    for host in set(hosts(script).split()):
        assert hosts(script).split().count(host) <= resume + 1
    for request in script.requests:
        keys = [value for value in request.headers.values() if "key-of" in value]
        assert [key.rpartition("-")[2] for key in keys] == [request.url.host.partition(".")[0]]


def test_a_key_in_the_body_stays_with_its_host():
    script = by_host(404)
    script.read("chat", {"api_key": "secret"}, **AGENT)
    assert ["api_key" in body for body in script.bodies] == [True, False]


def test_a_fallbacks_key_does_not_follow_the_apps_own_redirect():
    script = by_host(HTTP.Response(307, headers={"location": "http://third.invalid/chat/completions"}), 404)
    http = HTTP.Client(transport=HTTP.MockTransport(script), follow_redirects=True)
    with wholestream.wrap(http, resume=1, fallback=[{"api_key": "spare-key"}]):
        http.post("http://llm.invalid/chat/completions", json={"model": "m", "messages": []})
    assert [request.headers.get("authorization") for request in script.requests] == [None, None]

import json
import socket

import pytest

from tests.support import DONE, chunk
from wholestream._cli import main

KEY = "sk-very-secret-key"


@pytest.fixture
def check(server, capsys, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def run(*flags, url=f"{server.url}/v1"):
        return main(["check", "--base-url", url, "--model", "m", *flags]), *capsys.readouterr()

    return run


def answering(pieces, whole, finish="stop"):
    def script(exchange):
        if exchange.json["stream"]:
            exchange.reply([*map(chunk, pieces), chunk(finish=finish), DONE])
        else:
            exchange.reply_json({"choices": [{"index": 0, "message": {"content": whole}, "finish_reason": finish}]})

    return script


def test_a_healthy_server_exits_0_after_a_line_for_each_prompt(server, check):
    server.script = answering(["The", " fox\n"], "The fox")
    status, out, progress = check()
    assert status == 0
    assert "Healthy" in out
    assert progress.count("\n") * 2 == len(server.requests)
    assert {(r.path, r.json["temperature"], r.headers["authorization"]) for r in server.requests} == {
        ("/v1/chat/completions", 0, f"Bearer {KEY}")
    }


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        (answering(["The", "quick", "fox"], "The quick fox"), "stripped_whitespace"),
        (answering(["A"], "A 你好\ufffd", "length"), "dropped_text"),
        (answering(["a", "\ufffd", "\ufffd"], "a你"), "replacement_in_one_mode"),
        (answering(["a\ufffd"], "a\ufffd"), "server_replacement"),
        (answering(["a", "<|im_", "end|>"], "a"), "special_tokens"),
        (answering([b"\xc3", b"\xa9"], "é"), "split_character"),
    ],
)
def test_each_fault_is_found(server, check, script, kind):
    server.script = script
    status, out, _ = check("--json", "--prompt", "hi")
    assert status == 1
    assert list(json.loads(out)["faults"]) == [kind]
    assert f"{kind}: " in check("--prompt", "hi")[1]


@pytest.mark.parametrize("script", [answering(["Yes"], "No"), answering(["A"], "A dog"), answering([], "")])
def test_replies_that_merely_differ_are_inconclusive(server, check, script):
    server.script = script
    status, out, _ = check()
    assert status == 0
    assert "Inconclusive" in out


def test_a_limit_inside_a_character_is_no_fault(server, check):
    server.script = answering(["a"], "a\ufffd", "length")
    assert check()[0] == 0


def test_captures_are_saved_without_the_key(server, check, tmp_path):
    server.script = answering([f"a {KEY}"], "b")
    _, out, progress = check("--save", str(tmp_path / "new"), "--prompt", "hi")
    saved = {path.name: path.read_text() for path in (tmp_path / "new").iterdir()}
    assert {"1-request.json", "1-streamed.sse", "1-unstreamed.json"} <= saved.keys()
    assert KEY not in out + progress + "".join(saved.values())


def test_the_key_is_optional(server, check, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    server.script = answering(["a"], "a")
    assert check()[0] == 0
    assert server.requests[0].headers["authorization"] is None


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (lambda exchange: exchange.reply_json({"error": {"message": f"bad key {KEY}\n\x1b"}}, 401), "OPENAI_API_KEY"),
        (
            lambda exchange: exchange.reply_json({"error": {"message": "model 'm' not found"}}, 404),
            "model 'm' not found",
        ),
        (lambda exchange: exchange.reply_json({"error": "no such model"}), "no such model"),
        (lambda exchange: exchange.reply([b"<html>\n</html>"], headers={}), "no chat reply"),
        (lambda exchange: exchange.reply([], 302, {"location": "/elsewhere"}), "HTTP 302"),
        (lambda exchange: (exchange.start(), exchange.hang(b": ping\n\n")), "--timeout"),
    ],
)
def test_a_server_that_cannot_be_checked_gets_one_line(server, check, script, cause):
    server.script = script
    status, out, err = check("--timeout", "0.5")
    assert status == 2
    assert out == ""
    assert err.count("\n") == 1
    assert cause in err
    assert KEY not in err
    assert "\x1b" not in err


def test_an_unreachable_server_gets_one_line(check):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        status, _, err = check(url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert status == 2
    assert err.count("\n") == 1
    assert "cannot reach" in err


@pytest.mark.parametrize("url", ["localhost/v1", "file:///none", "http://[", "http://user:password@llm.invalid"])
def test_a_bad_url_is_refused(check, url):
    status, _, err = check(url=url)
    assert status == 2
    assert "--base-url" in err
    assert "user:" not in err


def test_there_is_no_default_url():
    with pytest.raises(SystemExit, match="2"):
        main(["check", "--model", "m"])


def test_it_adapts_to_a_reasoning_model(server, check):
    def script(exchange):
        if "max_tokens" in exchange.json:
            message = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        elif "temperature" in exchange.json:
            message = "Unsupported value: 'temperature' does not support 0 with this model."
        elif exchange.json["max_completion_tokens"] < 10:
            message = "Could not finish the message because max_tokens or model output limit was reached."
        else:
            return answering(["a"], "a")(exchange)
        return exchange.reply_json({"error": {"message": message}}, 400)

    server.script = script
    status, out, progress = check()
    assert status == 0
    assert "Healthy" in out
    assert progress.count("skipped") == 4
    assert "chunk_shape" in out


def test_it_sends_other_headers_and_never_shows_a_key(server, check):
    server.script = lambda exchange: exchange.reply_json({"error": f"bad {exchange.headers['api-key']}"}, 401)
    status, _, error = check("--header", "api-key: azure-secret")
    assert status == 2
    assert "bad [key]" in error
    assert "a name, a colon" in check("-H", "no colon")[2]


def test_it_reports_a_fault_of_structure(server, check):
    server.script = answering(["a"], "a", "tool_calls")
    assert "broken_call" in json.loads(check("--json")[1])["faults"]

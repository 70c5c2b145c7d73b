import gzip
import json
import re
import subprocess
import sys

import pytest

from tests.corpus import cases
from tests.support import DESCRIBED_APIS, STOP, chunk, data
from wholestream._cli import main
from wholestream._wires.amazon import chunk_frame
from wholestream.testing import FakeStream

FAULTY = chunk("a") + chunk(b"\xc3") + chunk(b"\xa9\xff") + STOP
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"


@pytest.fixture
def inspect(tmp_path, capsys):
    def run(body, *flags):
        (tmp_path / "capture").write_bytes(body)
        status = main(["inspect", str(tmp_path / "capture"), *flags])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in flags else out + err

    return run


def without_bytes(verdict):
    return verdict | {"faults": [fault | {"bytes": None} for fault in verdict["faults"]]}


def test_each_fault_is_shown_with_its_place_and_what_to_do(inspect):
    status, out = inspect(FAULTY)
    assert status == 1
    assert 'text: "aé\ufffd"' in out
    assert re.search(r"split_character: repaired\n  event 3, choices\[0\].content: .*\\xa9\\xff.*\n  Next: ", out)
    assert "invalid_bytes: not repaired" in out


@cases(lambda case: case.get("untouched") and case.get("reported") is False and "status" not in case)
def test_a_healthy_capture_exits_0(inspect, case):
    status, verdict = inspect(case["body"], "--json")
    wanted_status, wanted_verdict = (2, "unknown") if case["api"] == "other" else (0, "healthy")
    assert status == wanted_status
    assert verdict["verdict"] == wanted_verdict
    assert verdict["faults"] == []


ONLY_WITH_THE_REQUEST = ("choice-index-is-not-a-choice.sse", "only-closing-events.sse", "only-an-ending.sse")


@cases(
    lambda case: (
        (case.get("reported") or "raises" in case)
        and case["body"]
        and "unterminated" not in case["name"]  # in a file, that is an editor's doing
        and case["name"] not in ONLY_WITH_THE_REQUEST
        and not {"options", "status", "content_type"} & case.keys()
    )
)
def test_a_faulty_capture_exits_1(inspect, case):
    status, verdict = inspect(case["body"], "--json")
    assert status == 1
    assert verdict["verdict"] == "faulty"
    if isinstance(case.get("text"), str):
        assert verdict["replies"][0]["text"] == case["text"]


@pytest.mark.parametrize("body", [FAULTY, chunk("a") + STOP, chunk("a")])
@pytest.mark.parametrize(
    "saved",
    [
        lambda body: HEAD + body,
        lambda body: b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\nx: y\r\n\r\n" + body,
        lambda body: body.replace(b"\n", b"\r\n"),
        lambda body: (HEAD + body).replace(b"\n", b"\r\n"),
        lambda body: b"\n \r\n\n" + body,
    ],
)
def test_the_way_a_capture_was_saved_does_not_change_the_verdict(inspect, body, saved):
    (status, verdict), (clean_status, clean) = inspect(saved(body), "--json"), inspect(body, "--json")
    assert status == clean_status
    assert without_bytes(verdict) == without_bytes(clean)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (HEAD + b"\n", "empty after its headers"),
        (STOP.decode().encode("utf-16"), "UTF-16"),
        (STOP.decode().encode("utf-16-le"), "UTF-16"),
        (gzip.compress(STOP), "gzip"),
        (b"<html>\x1b[2J</html>", "no server-sent events"),
        (b'{"hello": "world"}', "no server-sent events"),
        (b"HTTP/1.1 502 Bad Gateway\r\n\r\n<html>", "HTTP 502"),
    ],
)
def test_a_file_that_is_no_capture_gets_one_line_with_the_cause(inspect, body, cause):
    status, out = inspect(body)
    assert status == 2
    assert cause in out
    assert out.count("\n") == 1
    assert "\x1b" not in out


def test_a_missing_file_exits_2(tmp_path, capsys):
    assert main(["inspect", str(tmp_path / "none")]) == 2
    assert "No such file" in capsys.readouterr().err


def test_the_repaired_stream_is_written(inspect, tmp_path):
    inspect(chunk(b"\xc3") + chunk(b"\xa9</s>") + STOP, "--output", str(tmp_path / "out"), "--fix", "special_tokens")
    assert (tmp_path / "out").read_bytes() == chunk("") + chunk("é") + STOP


def test_a_heartbeat_that_crashes_the_sdk_is_a_fault(inspect):
    assert inspect(b"data:\n\n" + chunk("a") + STOP, "--json")[1]["counts"] == {"heartbeat": 1}


def test_thousands_of_faults_give_a_short_verdict(inspect):
    out = inspect(chunk(b"\xff") * 3000 + STOP)[1]
    assert "and 2995 more" in out
    assert out.count("\n") < 20


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_server_text_from_standard_input_cannot_act_on_the_terminal(flags):
    escape = "\x1b]0;x\x07\x9b2J\u202e\r"
    call = {"index": 0, "function": {"name": escape, "arguments": escape}}
    body = chunk(escape + "😀", tool_calls=[call], finish=escape) + data({"error": {"message": escape}})
    result = subprocess.run(
        [sys.executable, "-m", "wholestream", "inspect", "-", *flags], input=body, capture_output=True
    )
    assert result.returncode == 1
    assert result.stderr == b""
    assert not set(result.stdout.decode()) & set("\x1b\x07\x9b\u202e\r")


@pytest.mark.parametrize(
    ("stream", "kind"),
    [
        (FakeStream("a b", api="responses", faults=["empty_output"]), "structure"),
        (FakeStream("a", api="responses", faults=["lost_delta"]), "missing_text"),
        (FakeStream("a b", api="responses", faults=["lost_delta"]), "text_mismatch"),
        (FakeStream("", api="messages", tool_calls=[("f", "{")]), "broken_call"),
    ],
)
def test_a_fault_of_structure_is_named(stream, kind, tmp_path, capsys):
    (tmp_path / "capture.sse").write_bytes(bytes(stream))
    assert main(["inspect", str(tmp_path / "capture.sse"), "--json"]) == 1
    assert kind in json.loads(capsys.readouterr().out)["counts"]


def test_a_legal_shape_that_breaks_the_helper_is_a_warning(tmp_path, capsys):
    (tmp_path / "capture.sse").write_bytes(bytes(FakeStream("a b", faults=["repeated_role"])))
    assert main(["inspect", str(tmp_path / "capture.sse")]) == 0
    assert "chunk_shape: a warning" in capsys.readouterr().out


@pytest.mark.parametrize("api", DESCRIBED_APIS)
@pytest.mark.parametrize("head", [b"", HEAD])
def test_a_capture_of_any_wire_is_read(inspect, api, head):
    status, verdict = inspect(head + bytes(FakeStream("a b", api=api)), "--json")
    assert status == 0
    assert verdict["api"] == api
    assert verdict["replies"][0]["text"] == "a b"
    status, verdict = inspect(head + bytes(FakeStream("é", api=api, faults=["split_bytes", "cut"])), "--json")
    assert status == 1
    assert verdict["counts"] == {"split_character": 1, "truncated": 1}


def test_one_line_of_ollamas_is_a_stream_that_was_cut(inspect):
    assert inspect(next(iter(FakeStream("a", api="ollama"))), "--json")[1]["counts"] == {"truncated": 1}


@pytest.mark.parametrize(
    "body", [data({"response": "a"}), chunk_frame(b'{"outputText":"a","amazon-bedrock-invocationMetrics":{}}')]
)
def test_an_unknown_format_is_not_called_healthy(inspect, body):
    status, out = inspect(body)
    assert status == 2
    assert "Unknown: wholestream cannot read this format" in out
    assert "Healthy" not in out


def test_a_cut_inside_an_unknown_models_frame_is_a_fault(inspect):
    status, verdict = inspect((chunk_frame(b'{"outputText":"a"}') * 2)[:-1], "--json")
    assert status == 1
    assert verdict["counts"] == {"truncated": 1}


@pytest.mark.parametrize("streamed", [True, False])
def test_a_leaked_call_is_named_with_the_fix_and_the_servers_setting(tmp_path, capsys, streamed):
    text = '<tool_call>{"name": "f", "arguments": {}}</tool_call>'
    whole = {"choices": [{"index": 0, "message": {"content": text}, "finish_reason": "stop"}]}
    (path := tmp_path / "capture").write_bytes(bytes(FakeStream(text)) if streamed else json.dumps(whole).encode())
    assert main(["inspect", str(path)]) == 1
    out = capsys.readouterr().out
    assert all(words in out for words in ("leaked_call: not repaired", "--tool-call-parser", 'fix=["leaked_calls"]'))

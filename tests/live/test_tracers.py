"""OpenTelemetry's and AWS X-Ray's real instrumentation, before and after ours. Their spans stay in memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.examples import environment
from tests.support import reads_on
from wholestream._wires.amazon import CHUNKS
from wholestream.testing import FakeStream

PROGRAM = Path(__file__).with_name("traced_program.py")


@pytest.fixture
def traced(server):
    """Runs the program with some steps of set-up, and gives its replies and its spans."""

    def script(exchange):
        if exchange.path == "/":
            exchange.reply_json({"TableNames": ["ferries"]})
        elif "converse" in exchange.path:
            exchange.reply(FakeStream("a b", api="converse"), headers={})
        elif "invoke" in exchange.path:
            exchange.reply(reads_on(CHUNKS, FakeStream("a b", api="messages")), headers={})
        else:
            exchange.reply(FakeStream("a", faults=["cut"]))

    def run(*steps):
        command = [sys.executable, PROGRAM, server.url, *steps]
        result = subprocess.run(command, env=os.environ | environment(server), capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    server.script = script
    return run


@pytest.mark.parametrize("tracer", ["otel", "xray"])
def test_each_span_and_each_reply_is_as_it_is_without_the_other(traced, tracer):
    tracer_alone, we_alone = traced(tracer), traced("wrap_all")
    assert len(tracer_alone["spans"]) >= 4
    assert we_alone["replies"] == [["ferries"], "a b", "a b", "a b", "noticed"]
    for steps in [tracer, "wrap_all"], ["wrap_all", tracer], [tracer, "wrap"], ["wrap", tracer]:
        both = traced(*steps)
        assert both["spans"] == tracer_alone["spans"], steps
        assert both["replies"] == we_alone["replies"], steps
    assert traced("wrap_all", tracer, "undo") == tracer_alone


def test_opentelemetry_can_leave_first(traced):
    assert traced("otel", "wrap_all", "uninstrument") == traced("wrap_all")


@pytest.mark.parametrize("we_are_outside", [True, False])
def test_run_and_opentelemetrys_launcher_work_in_either_order(server, we_are_outside):
    server.serve(FakeStream("a", faults=["cut"]))
    ask = f"""
import httpx
response = httpx.post("{server.url}/v1/chat/completions", json={{"messages": [], "stream": True}})
print("truncated" in response.text)
"""
    program = f"{ask}\nimport subprocess, sys\nsubprocess.run([sys.executable, '-c', {ask!r}])"
    ours = [sys.executable, "-m", "wholestream", "run", "--"]
    theirs = [str(Path(sys.executable).with_name("opentelemetry-instrument"))]
    exporters = {"OTEL_TRACES_EXPORTER": "console", "OTEL_METRICS_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none"}
    command = [*(ours + theirs if we_are_outside else theirs + ours), sys.executable, "-c", program]
    result = subprocess.run(command, env=os.environ | environment(server) | exporters, capture_output=True, text=True)
    assert result.stdout.count("True\n") == 2, result.stderr
    assert result.stdout.count('"name": "POST"') == 2

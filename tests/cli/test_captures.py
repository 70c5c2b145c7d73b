import os
import subprocess
import sys

import pytest

from tests.examples import ROOT
from wholestream._cli import main
from wholestream.testing import FakeStream

METER = (
    b"  % Total    % Received % Xferd  Average Speed   Time    Time     Time  Current\n"
    b"\r  0     0    0     0    0     0      0      0 --:--:-- --:--:-- --:--:--     0"
)
BODY = bytes(FakeStream("a b"))


@pytest.fixture
def inspect(tmp_path, capsys):
    def run(capture):
        (tmp_path / "capture").write_bytes(capture)
        return main(["inspect", str(tmp_path / "capture")]), "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("capture", "cause"),
    [
        (METER + BODY, "progress meter"),
        (
            BODY + b"\r100  1210    0  1150  100    60   112k   6000 --:--:-- --:--:-- --:--:--  118k\n",
            "progress meter",
        ),
        (b"*   Trying 127.0.0.1:80...\n> POST /v1 HTTP/1.1\r\n< HTTP/1.1 200 OK\r\n< \r\n" + BODY, "curl -v"),
        (
            b"interactions:\n- request:\n    body: x\n  response:\n    body:\n      string: |\n        " + BODY,
            "cassette",
        ),
        (b'{\n  "version": 1,\n  "interactions": [\n    {\n      "request": {}}]}', "cassette"),
        (b'{"log": {"version": "1.2", "entries": []}}', "HAR"),
    ],
)
def test_a_file_with_more_than_the_body_is_refused_with_its_cause(inspect, capture, cause):
    status, said = inspect(capture)
    assert status == 2
    assert cause in said


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize(
    "save", [bytes.rstrip, lambda b: b[:-1], lambda b: b.replace(b"\n", b"  \n"), lambda b: b.rstrip() + b" \t"]
)
def test_a_missing_newline_and_trailing_spaces_are_no_fault(inspect, api, save):
    body = bytes(FakeStream("% Total    % Received\n* Trying", api=api))
    assert inspect(save(body)) == inspect(body)
    assert inspect(body)[0] == 0


def test_a_file_that_stops_inside_an_event_is_still_cut(inspect):
    assert "truncated" in inspect(BODY[:200])[1]


def test_the_commands_run_from_a_tree_that_is_not_installed(tmp_path):
    program = """
import importlib.metadata as metadata, runpy
def version(name): raise metadata.PackageNotFoundError(name)
metadata.version = version
runpy.run_module("wholestream", run_name="__main__")
"""
    command, variables = [sys.executable, "-c", program, "inspect", "-"], os.environ | {"PYTHONPATH": str(ROOT / "src")}
    assert subprocess.run(command, input=BODY, env=variables, cwd=tmp_path, capture_output=True).returncode == 0

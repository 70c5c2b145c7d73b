"""Every example in the README and the manual runs. `console` blocks install and test, as `.ci/run` does."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.examples import ROOT, TEXT, environment, faulty, run_python
from tests.support import LIBRARIES, STOP, chunk, read
from wholestream._model.options import FIXES, Options
from wholestream._testing.fake import ALL_FAULTS
from wholestream._text.special_tokens import STOP_TOKENS
from wholestream.testing import FakeStream

PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


def blocks(page, language):
    return [code for code in re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL) if "--8<--" not in code]


@pytest.mark.slow
@pytest.mark.skipif(len(LIBRARIES) < 2 or not find_spec("pytest_httpx"), reason="the manual is for the newest versions")
@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "python")))
def test_a_pages_python_runs(page, server, tmp_path):
    server.script, code = faulty, "\n".join(blocks(page, "python"))
    (tmp_path / "page.py").write_text(code, encoding="utf-8")
    result = run_python(server, *["-m", "pytest"] * ("def test_" in code), "page.py", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("code", sorted({code for page in PAGES for code in blocks(page, "sh")}))
def test_a_command_runs(code, server, tmp_path):
    server.script = faulty
    variables = os.environ | environment(server) | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    result = subprocess.run(
        ["sh", "-e", "-c", code], env=variables, cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert result.returncode == (0 if "demo" in code else 1), result.stderr
    assert "split_character" in result.stdout


def test_each_before_and_after_is_true():
    rows = re.findall(
        r"^\| `(\w+)` \| `([^`]+)` \| `([^`]+)` \|", PAGES["repairs.md"] + PAGES["fixes.md"], re.MULTILINE
    )
    assert len(rows) == 9
    for kind, sent, wanted in rows:
        pieces = re.sub(rb"\\x(..)", lambda escape: bytes([int(escape[1], 16)]), sent.encode()).split("¦".encode())
        seen = read(b"".join(chunk("@").replace(b"@", piece) for piece in pieces) + STOP, fix={kind} & {*FIXES})
        assert seen.text == wanted
        assert seen.kinds == {kind}


@pytest.mark.parametrize(
    ("page", "names"),
    [("options.md", Options.__annotations__), ("fixes.md", FIXES + STOP_TOKENS), ("testing.md", ALL_FAULTS)],
)
def test_the_manual_names_everything(page, names):
    assert [name for name in names if f"`{name}`" not in PAGES[page]] == []


@pytest.mark.slow
def test_the_production_page_leads_from_a_log_line_to_the_fault(server, tmp_path):
    server.script = lambda exchange: exchange.reply([bytes(FakeStream(TEXT, faults=["split_bytes"]))])
    result = run_python(server, "-c", "\n".join(blocks("production.md", "python")), cwd=tmp_path)
    _, observed, report, repaired = result.stdout.splitlines()
    assert observed == "UnicodeDecodeError"
    assert report[:33] == "whole False {'split_character': 4"
    assert repaired == TEXT
    line = [line for line in result.stderr.splitlines() if "saved as" in line][-1]
    assert f"url={server.url}/v1/chat/completions model=my-model" in line
    verdict = run_python(server, "-m", "wholestream", "inspect", re.search(r"saved as (\S+)", line)[1], cwd=tmp_path)
    assert verdict.returncode == 1
    assert "split_character" in verdict.stdout

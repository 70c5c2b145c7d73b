"""The commands of the rollout page and of the recipe for LiteLLM's proxy, as they are written there."""

import os
import re
import secrets
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
import pytest

from tests.examples import RECIPES, ROOT, environment
from tests.live.processes import free_port, running
from tests.support import sdk, sdk_loop
from wholestream.testing import FakeStream

HALF, WHOLE = "The dose is 1", "The dose is 15 mg."
# For each step: what the app gets, and what standard error says.
STEPS = [(HALF, "outcome=cut observed=True"), (WHOLE, "my-model: whole after 2 attempts"), (HALF, None)]


def commands_on(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return [block.splitlines() for block in re.findall(r"```shell\n(.*?)```", text, re.DOTALL)]


@pytest.fixture(scope="module")
def clean_install(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", f"{ROOT}[openai]", "fastapi", "uvicorn"], check=True)
    return folder / "bin"


@pytest.fixture
def cutting(server):
    """It cuts the first answer to each question."""
    asked = set()

    def script(exchange):
        question = str(exchange.json["messages"])
        is_new = question not in asked
        asked.add(question)
        exchange.reply(FakeStream(HALF, faults=["cut"]) if is_new else FakeStream(WHOLE))

    server.script = script
    return server


def settings(server, programs, recipe, tmp_path, **more):
    variables = os.environ | environment(server) | {"PATH": f"{programs}:{os.environ['PATH']}"} | more
    return {"env": variables, "cwd": shutil.copytree(RECIPES / recipe, tmp_path / recipe)}


def says(errors, words):
    return words in errors if words else "wholestream" not in errors and "attempts" not in errors


@pytest.mark.parametrize("step", range(3), ids=["observe", "on", "off"])
def test_an_unchanged_script(step, cutting, clean_install, tmp_path):
    (command, _), (answer, words) = commands_on("production.md")[step], STEPS[step]
    where = settings(cutting, clean_install, "fleet", tmp_path)
    result = subprocess.run(command, shell=True, capture_output=True, text=True, check=True, **where)
    assert result.stdout == answer
    assert says(result.stderr, words), result.stderr


@pytest.mark.parametrize("step", range(3), ids=["observe", "on", "off"])
def test_an_unchanged_app_with_two_workers(step, cutting, clean_install, tmp_path):
    (_, command), (answer, words) = commands_on("production.md")[step], STEPS[step]
    port, replies, questions = free_port(), [], count()
    where = settings(cutting, clean_install, "fleet", tmp_path, UVICORN_PORT=str(port))

    def ask(question):
        return httpx.get(f"http://127.0.0.1:{port}/ask?question={question}", trust_env=False, timeout=60).json()

    with (
        (tmp_path / "errors").open("w") as errors,
        running(["env", *command.split()], "/docs", port, stderr=errors, **where),
        ThreadPoolExecutor(8) as pool,
    ):
        while len({reply["worker"] for reply in replies}) < 2 and len(replies) < 4000:
            replies += pool.map(ask, [next(questions) for _ in range(8)])
    assert len({reply["worker"] for reply in replies}) == 2
    assert {reply["answer"] for reply in replies} == {answer}
    assert says((tmp_path / "errors").read_text(), words)


@pytest.mark.parametrize("switch", ["off", "on"])
def test_litellms_proxy_hides_a_cut_alone_and_finishes_or_names_it_under_run(switch, cutting, tmp_path):
    [[command]], port, key = commands_on("recipes.md"), free_port(), f"sk-{secrets.token_hex(32)}"
    programs = Path(os.environ["LITELLM"]).absolute().parent
    where = settings(cutting, programs, "litellm_proxy", tmp_path, WHOLESTREAM=switch, LITELLM_MASTER_KEY=key)
    with (
        (tmp_path / "errors").open("w") as errors,
        running(["env", *command.split(), "--port", str(port)], "/health/liveliness", port, stderr=errors, **where),
        sdk(url=f"http://127.0.0.1:{port}", api_key=key) as client,
    ):
        request = {"model": "my-model", "messages": [{"role": "user", "content": "Hi"}], "temperature": 0}
        resumed = sdk_loop(client, **request)
        with sdk("messages", url=f"http://127.0.0.1:{port}", api_key=key) as anthropics:
            other = {"model": "my-model", "messages": [{"role": "user", "content": "Hello"}]}
            other["extra_body"] = {"temperature": 0}
            assert sdk_loop(anthropics, "messages", **other)[0] == (HALF if switch == "off" else WHOLE)
        cutting.serve(FakeStream(HALF, faults=["cut"]))
        text, error = sdk_loop(client, **request)
    if switch == "off":
        assert resumed == (HALF, None)
        assert text == HALF
        assert error is None
    else:
        assert resumed == (WHOLE, None)
        assert text == HALF
        assert "cut off" in str(error)
        assert "outcome=cut" in (tmp_path / "errors").read_text()

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import wholestream

USER_CODE = """
from typing import Any, assert_never, assert_type

import httpx
from openai import AsyncOpenAI, OpenAI
from openai.types.chat import ChatCompletionMessageParam

import wholestream
import wholestream.httpx
from wholestream import Finish, ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta, Usage
from wholestream.testing import FakeStream

assert_type(wholestream.wrap(OpenAI(), strict=True, fix=["mojibake"]), OpenAI)
wholestream.wrap(OpenAI(), strcit=True)  # type: ignore[call-arg]
wholestream.wrap(OpenAI(), fix=["mojibak"])  # type: ignore[list-item]
wholestream.wrap(OpenAI(), reject=["loops"])  # type: ignore[list-item]
FakeStream("a", faults=["cutt"])  # type: ignore[list-item]
wholestream.wrap_all(**wholestream.load_options("wholestream.toml"))
wholestream.subscribe(lambda report: report.outcome == "hole")  # type: ignore[comparison-overlap]
wholestream.deltas(OpenAI().chat.completions.create(model="m", messages=[], stream=True))
httpx.Client(transport=wholestream.httpx.Transport(httpx.HTTPTransport(), api="chat"))


async def chat(client: AsyncOpenAI, history: list[ChatCompletionMessageParam], plain: list[dict[str, Any]]) -> None:
    stream = await client.chat.completions.create(model="m", messages=history, stream=True)
    async with wholestream.adeltas(stream, think_tags=True) as deltas:
        async for delta in deltas:
            match delta:
                case TextDelta(text) | ReasoningDelta(text) | RefusalDelta(text):
                    assert_type(text, str)
                case ToolCallDelta(name=name):
                    assert_type(name, str | None)
                case Finish(reason):
                    assert_type(reason, str)
                case Usage(output_tokens=count):
                    assert_type(count, int)
                case _:
                    assert_never(delta)
    wholestream.deltas(stream)  # type: ignore[call-overload]
    history.append(deltas.reply.to_message())
    plain.append(deltas.reply.to_message())
    history += deltas.reply.to_history()
    forgotten = client.chat.completions.create(model="m", messages=history, stream=True)
    wholestream.adeltas(forgotten)  # type: ignore[call-overload]


def annotated(response: httpx.Response, options: wholestream.Options) -> wholestream.Deltas:
    for item in wholestream.deltas([b""], raw=True):
        assert_type(item, wholestream.Delta | wholestream.RawEvent)
    return wholestream.deltas(response, think_tags="implicit", **options)
"""


def test_importing_it_imports_no_sdk_and_no_http_library():
    program = (
        "import sys, wholestream.testing; print({'openai', 'anthropic', 'httpx', 'httpx2', 'regex'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_every_public_name_is_in_the_reference():
    public = {name for name in dir(wholestream) if not name.startswith("_") and getattr(wholestream, name)}
    reference = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8").splitlines()
    assert public == set(wholestream.__all__)
    assert [name for name in public if f"::: wholestream.{name}" not in reference] == []


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("mypy"), reason="the version matrix leaves mypy out")
def test_a_users_code_passes_mypy_strict_without_a_cast(tmp_path):
    (tmp_path / "app.py").write_text(USER_CODE, encoding="utf-8")
    result = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "app.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout.startswith("Success"), result.stdout

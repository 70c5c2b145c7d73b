"""The recipes that need no heavy install. `live/` has the others."""

import asyncio
import json
import re

import pytest
from aiohttp.test_utils import TestClient, TestServer

from docs.recipes import aiohttp_worker
from tests.examples import RECIPES, ROOT, TEXT, faulty, run_python, run_recipe
from tests.support import DONE, STOP, api_at, chunk, replaying, sdk_loop
from wholestream.testing import FakeStream


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("with_requests.py", TEXT),
        ("with_anthropic.py", TEXT),
        ("with_azure.py", TEXT),
        (
            "with_prometheus.py",
            'llm_stream_repairs_total{host="127.0.0.1",kind="split_character",model="my-model"} 4.0',
        ),
        ("with_opentelemetry.py", '"value": 4'),
    ],
)
def test_the_recipe_reads_a_faulty_server(server, name, printed):
    server.script = faulty
    result = run_recipe(server, name)
    assert result.returncode == 0, result.stderr
    assert printed in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", ["with_prometheus.py", "with_opentelemetry.py"])
def test_the_metrics_count_a_cut(server, name):
    server.serve(FakeStream("a", faults=["cut"]))
    program = f"""
import contextlib, openai, prometheus_client
names = {{}}
with contextlib.suppress(openai.APIError):
    exec(open({str(RECIPES / name)!r}).read(), names)
print(names["reader"].get_metrics_data().to_json() if "reader" in names else prometheus_client.generate_latest())
"""
    assert re.search(r'outcome(=|": )"cut"', run_python(server, "-c", program).stdout)


@pytest.mark.slow
def test_the_chat_loop_calls_a_tool_and_recovers_from_a_cut(server):
    call = FakeStream("", reasoning="hm", tool_calls=[("weather", '{"city":"서울"}')], faults=["split_bytes"])
    turns = iter([call, FakeStream("It", faults=["cut"]), FakeStream("It is clear.")])
    server.script = lambda exchange: exchange.reply(next(turns))
    result = run_recipe(server, "chat_loop.py")
    assert result.stdout == "\x1b[2mhm\x1b[0mIt is clear.\n"
    assert result.stderr == ""
    history = server.requests[-1].json["messages"]
    assert [message["role"] for message in history] == ["user", "assistant", "tool"]


@pytest.mark.slow
def test_the_chat_loop_begins_a_reply_again_and_keeps_only_the_new_one(server):
    call = FakeStream("Let me look.", tool_calls=[("weather", '{"city":"Seoul"}')])
    turns = iter([FakeStream("one two three four five", faults=["cut"]), call, FakeStream(" Clear.")])
    server.script = lambda exchange: exchange.reply(next(turns))
    result = run_recipe(server, "chat_loop.py")
    assert result.stdout == "one two three four five\n[starting again]\nLet me look. Clear.\n"
    assert server.requests[-1].json["messages"][1]["content"] == "Let me look."


@pytest.mark.slow
@pytest.mark.parametrize(("name", "apis"), [("chat_loop.py", 1), ("agent.py", 3)])
def test_the_loop_tells_the_model_of_a_tool_that_it_does_not_know(server, name, apis):
    def script(exchange):
        api = api_at(exchange.path)
        history = exchange.json.get("messages") or exchange.json["input"]
        if "there is no tool named 'forecast'" in json.dumps(history[-1]):
            exchange.reply(FakeStream("Sorry.", api=api))
        else:
            exchange.reply(FakeStream("", api=api, tool_calls=[("forecast", "{}")]))

    server.script = script
    result = run_recipe(server, name)
    assert result.stdout == "Sorry.\n" * apis, result.stderr
    assert len(server.requests) == 2 * apis


@pytest.mark.slow
def test_structured_output_comes_from_one_whole_attempt(server):
    cut = FakeStream('{"customer": "Zoë Smith and Sons", "amount": 1', faults=["cut"])
    turns = iter([cut, FakeStream('{"amount": 1500, "customer": "Zoë"}', faults=["split_bytes"])])
    server.script = lambda exchange: exchange.reply(next(turns))
    result = run_recipe(server, "structured_output.py")
    assert result.stdout == "customer='Zoë' amount=1500\n", result.stderr
    assert server.requests[0].json["response_format"]["json_schema"]["schema"]["additionalProperties"] is False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("events", "error"),
    [
        ([chunk('{"customer": "Zoë", "amount": 1', finish="length"), DONE], "no invoice: length"),
        ([b'data: {"choices":[{"index":0,"delta":{"refusal":"No."}}]}\n\n', STOP], "no invoice: No."),
        ([chunk('{"customer": "Zoë"}'), STOP], "ValidationError"),
    ],
    ids=["token limit", "refusal", "missing field"],
)
def test_structured_output_fails_on_a_whole_reply_that_is_no_invoice(server, events, error):
    server.serve(events)
    result = run_recipe(server, "structured_output.py")
    assert result.stdout == ""
    assert error in result.stderr
    assert len(server.requests) == 1


@pytest.mark.slow
def test_the_agent_makes_two_tool_turns_with_a_server_that_wants_its_reasoning_and_signatures_back(server):
    seals = {
        "chat": (b'"type":"function"', b'"type":"function","provider_specific_fields":{"thought_signature":"%s"}'),
        "responses": (b'"type":"reasoning"', b'"type":"reasoning","encrypted_content":"%s"'),
        "messages": (b'"signature":""', b'"signature":"%s"'),
    }

    def script(exchange):
        api, history = (
            api_at(exchange.path),
            json.dumps(exchange.json.get("messages") or exchange.json["input"]),
        )
        turns = history.count("sky")
        if any(f"{word}_{turn}" not in history for turn in range(turns) for word in ("thought", "seal")):
            exchange.reply_json({"error": {"message": f"the history is not whole: {history}"}}, 400)
        elif turns < 2:
            call = FakeStream("", api=api, reasoning=f"thought_{turns}", tool_calls=[("weather", '{"city":"Seoul"}')])
            old, new = seals[api]
            exchange.reply([bytes(call).replace(old, new % f"seal_{turns}".encode())])
        else:
            exchange.reply(FakeStream(f"{api} is clear", api=api))

    server.script = script
    result = run_recipe(server, "agent.py")
    assert result.stdout == "chat is clear\nresponses is clear\nmessages is clear\n"
    assert result.stderr == ""
    assert len(server.requests) == 9


@pytest.mark.slow
def test_token_ids_recover_the_characters(server, tokenizer, tmp_path):
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    server.serve([*(chunk(tokenizer.decode([n]), extra={"token_ids": [n]}) for n in tokenizer.encode(TEXT).ids), STOP])
    assert run_recipe(server, "vllm_token_ids.py", cwd=tmp_path).stdout == f"{TEXT}\n"
    assert server.requests[0].json["return_token_ids"] is True


def test_the_aiohttp_worker_relays_a_stream_that_the_stock_sdk_can_read(server, monkeypatch):
    async def fetch():
        async with TestClient(TestServer(aiohttp_worker.app)) as client:
            return await (await client.post("/v1/chat/completions", json={})).read()

    server.script = faulty
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    assert sdk_loop(replaying([asyncio.run(fetch())])) == (TEXT, None)


def test_every_recipe_is_in_the_manual_and_in_a_test():
    names = {path.name for path in RECIPES.glob("*.py")}
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert set(re.findall(r'--8<-- "(\w+\.py)"', (ROOT / "docs/recipes.md").read_text(encoding="utf-8"))) == names
    assert [name for name in names if name.removesuffix(".py") not in tests] == []

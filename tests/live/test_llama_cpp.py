"""A real llama.cpp server, with a model that emits exact bytes. `LLAMA_SERVER` is the program's path."""

import json
import os
from types import SimpleNamespace

import pytest

import wholestream
from docs.recipes import agent
from tests.examples import environment
from tests.live.model import scripted_model
from tests.live.processes import serving
from tests.support import SDK_APIS, create, read_once, sdk, sdk_helper, sdk_loop, whole_text
from wholestream._cli import main

TOOL = {"name": "say", "parameters": {"type": "object", "properties": {"t": {"type": "string"}}, "required": ["t"]}}
TOOLS = {
    "chat": [{"type": "function", "function": TOOL}],
    "responses": [{"type": "function", **TOOL}],
    "messages": [{"name": "say", "input_schema": TOOL["parameters"]}],
}
# For each script: the reasoning, the answer and the tool's argument, where they are not simply its bytes.
PARSED = {
    "reason": ("생각 鬱🤔", "答 😀", None),
    "tool": ("", "", "鬱 😀"),
    "toollone": ("", "", "x\ufffdy"),
    "agent": ("생각 🤔", "好 ", "鬱 😀"),
}
INVALID = {"ff", "trunc", "reasonbad"}  # the server fails these


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    model = tmp_path_factory.mktemp("model") / "scripted.gguf"
    scripted_model.write(str(model))
    return [
        os.environ["LLAMA_SERVER"],
        "-m",
        str(model),
        *["-t", "1", "-c", "4096", "-np", "2", "--offline", "--no-webui", "--jinja"],
    ]


@pytest.fixture(scope="module")
def llama(command):
    with serving(command, "/health") as process:
        yield process.url


def request(api, script):
    messages = [{"role": "user", "content": f"<|{script}|>"}]
    prompt = {"completions": {"prompt": f"<|{script}|>\n"}, "responses": {"input": messages}}.get(
        api, {"messages": messages}
    )
    tools = {"tools": TOOLS[api]} if api in TOOLS and script in PARSED and PARSED[script][2] else {}
    return (
        prompt
        | tools
        | {"extra_body": {"temperature": 0}, "max_output_tokens" if api == "responses" else "max_tokens": 60}
    )


def spelled(script):
    return b"".join(scripted_model.SCRIPTS[script]).decode("utf-8", "replace")


@pytest.mark.parametrize("api", SDK_APIS)
@pytest.mark.parametrize("script", scripted_model.SCRIPTS)
def test_a_wrapped_client_and_the_iterators_read_every_script(llama, api, script):
    with sdk(api, url=llama) as stock, wholestream.wrap(sdk(api, url=llama)) as wrapped:
        text, error = sdk_loop(wrapped, api, **request(api, script))
        seen = read_once(create(stock, api, **request(api, script)))
    assert seen.text == text
    assert (seen.error is None) == (error is None)
    if script in INVALID:
        assert type(seen.error) is wholestream.ServerError
        assert "Failed to parse input" in str(error)
        assert spelled(script).startswith(text)
    elif script in PARSED and api != "completions":
        argument = seen.reply.tool_calls[0].parse()["t"] if seen.reply.tool_calls else None
        wanted_reasoning, wanted_text, wanted_argument = PARSED[script]
        assert seen.reply.reasoning == wanted_reasoning
        assert text == wanted_text
        assert argument == wanted_argument
        assert error is None
    else:  # the server never sends the bytes of an unfinished last character
        assert text == spelled(script).removesuffix("\ufffd" * (script == "tail"))
        assert error is None


def test_the_sdks_responses_helper_works_only_wrapped(llama):
    with sdk(url=llama) as client:
        with pytest.raises((RuntimeError, TypeError, AttributeError)):
            sdk_helper(client, "responses", **request("responses", "unicode"))
        assert sdk_helper(
            wholestream.wrap(client), "responses", **request("responses", "unicode")
        ).output_text == spelled("unicode")


@pytest.mark.parametrize("script", ["ff", "trunc"])
def test_parse_error_saves_a_reply_that_the_stock_sdk_loses(llama, script):
    with sdk(url=llama) as client:
        assert sdk_loop(client, **request("chat", script))[1] is not None
        wholestream.wrap(client, fix=["parse_error"])
        assert sdk_loop(client, **request("chat", script)) == (spelled(script), None)
        assert whole_text(create(client, stream=False, **request("chat", script)), "chat") == spelled(script)


@pytest.mark.parametrize("api", SDK_APIS)
def test_killing_the_server_in_mid_reply_raises(command, api):
    endless = request(api, "unicode") | {
        "extra_body": {"ignore_eos": True, "temperature": 0, "logit_bias": {"65": 1000}}
    }
    endless["max_output_tokens" if api == "responses" else "max_tokens"] = 1500
    with serving(command, "/health") as process, wholestream.wrap(sdk(api, url=process.url)) as client:
        texts = wholestream.deltas(create(client, api, **endless)).text()
        first = next(texts)
        process.kill()
        with pytest.raises(wholestream.TruncatedError) as raised:
            list(texts)
    assert raised.value.reply.text.startswith(first)


@pytest.mark.parametrize(("script", "faults"), [("straddle", ["dropped_text"]), ("linesep", [])])
def test_check_finds_the_text_that_this_build_drops(llama, capsys, script, faults):
    status = main(["check", "--base-url", f"{llama}/v1", "--model", "m", "--prompt", f"<|{script}|>", "--json"])
    assert status == len(faults)
    assert list(json.loads(capsys.readouterr().out)["faults"]) == faults


@pytest.mark.parametrize("api_class", [agent.Chat, agent.Responses, agent.Messages])
def test_the_agent_recipes_history_is_taken_back_for_a_second_turn(llama, api_class, monkeypatch):
    for name, value in environment(SimpleNamespace(url=llama)).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(agent, "WEATHER", {"name": "say", "description": ""})
    monkeypatch.setattr(agent, "CITY", TOOL["parameters"])
    api = api_class()
    history = [{"role": "user", "content": "<|agent|>"}]
    first = read_once(api.ask(history)).reply
    assert first.reasoning == "생각 🤔"
    assert first.text == "好 "
    assert first.tool_calls[0].parse() == {"t": "鬱 😀"}

    history += first.to_history() + api.answers([(first.tool_calls[0].id, "done")])
    second = read_once(api.ask(history))
    assert second.error is None
    assert second.reply.finish_reason == "tool_calls"  # this model always says the same

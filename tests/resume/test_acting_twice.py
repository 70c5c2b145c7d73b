import logging

import pytest

import wholestream
from tests.resume.script import Script
from tests.support import chunk, data, typed
from wholestream.testing import FakeStream


def added(tool):
    return {"messages": [{"role": "system", "content": [{"type": "tool_addition", "tool": tool}]}]}


@pytest.mark.parametrize(
    ("api", "request_fields", "may_act"),
    [
        ("chat", {"compound_custom": {}}, True),
        ("chat", {"tools": [{"type": "function"}]}, False),
        ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}, True),
        ("responses", {"input": [{"type": "tool_search_output", "tools": [{"type": "mcp"}]}]}, True),
        ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "function"}]}]}, False),
        ("responses", {"input": [{"type": "mcp_approval_response"}]}, True),
        ("messages", {"tools": [{"type": "browser_toolset_20260801"}, {"type": "wait_20261101"}]}, False),
        ("interactions", {"tools": [{"type": "tool_search", "execution": "client"}]}, False),
        ("interactions", {"tools": [{"type": "tool_search"}]}, True),
        ("messages", {"thread": {"type": "create"}}, True),
        ("messages", added({"type": "tool_definition", "definition": {"type": "web_search_20250305"}}), True),
        ("messages", added({"type": "mcp_toolset_reference"}), True),
        ("messages", added({"type": "tool_definition", "definition": {"name": "f"}}), False),
        ("messages", added({"type": "tool_reference", "name": "f"}), False),
    ],
)
def test_a_request_that_can_act_is_not_sent_again(api, request_fields, may_act, caplog):
    script = Script(b"", FakeStream("a", api=api))
    with caplog.at_level(logging.WARNING, "wholestream"):
        script.read(api, request_fields, hold="reply")
    assert len(script.requests) == 2 - may_act
    assert ("could act twice" in caplog.text) == may_act


@pytest.mark.parametrize(
    ("api", "event"),
    [
        ("chat", chunk(executed_tools=[{"type": "search"}])),
        ("responses", typed("response.output_item.added", output_index=0, item={"type": "mcp_call", "id": "m"})),
        ("messages", typed("content_block_start", index=0, content_block={"type": "server_tool_use", "id": "s"})),
        ("gemini", data({"candidates": [{"content": {"parts": [{"executableCode": {"code": "1"}}]}}]})),
    ],
)
@pytest.mark.parametrize("hold", [None, "reply"])
@pytest.mark.parametrize("earlier", [[], [b""]], ids=["first", "second"])
def test_nothing_is_sent_again_once_a_tool_of_the_servers_has_run(api, event, hold, earlier):
    script = Script(*earlier, event, FakeStream("a", api=api))
    assert script.read(api, {"seed": 1}, hold=hold, restarts=True).error
    assert len(script.requests) == len(earlier) + 1


@pytest.mark.parametrize(
    "fields",
    [
        {"agent_id": "a"},
        {"agent_reference": {"name": "a"}},
        {"assistantId": "a"},
        {"preset": "p"},
        {"agent_session_id": "a"},
        {"plugins": [{"id": "web"}]},
        {"cachedContent": "cachedContents/1"},
        {"recipe_id": "a kind that no vendor has yet"},
        {"model": "groq/compound"},
        {"model": "compound-beta"},
        {"model": "openai/gpt-4o:online"},
        {"model": "openclaw:main"},
        {"integrations": [{"type": "plugin", "id": "mcp/playwright"}]},
        {"extra_body": {"google": {"cached_content": "cachedContents/1"}}},
        {"model": "openai/gpt-4@preset/mail"},
    ],
)
def test_a_request_for_something_that_the_server_stores_is_sent_once(fields):
    script = Script(b"", FakeStream("a"))
    assert script.read("chat", fields).error
    assert len(script.requests) == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"previous_response_id": "r"},
        {"session_id": "s", "user_id": "u", "litellm_call_id": "c"},
        {"stop_token_ids": [2]},
        {"user_agent": "a"},
        {"plugins": []},
        {"extra_body": {"google": {"thinking_config": {"include_thoughts": True}}}},
        {"model": "qwen-agent:7b"},
        {"model": "assistant:latest"},
    ],
)
def test_a_label_or_a_models_name_is_nothing_stored(fields):
    assert Script(b"", FakeStream("a")).read("chat", fields).text == "a"


@pytest.mark.parametrize(
    ("path", "fields", "requests"),
    [
        ("jobs/deploy", {}, 1),
        ("threads/t/runs", {"assistant_id": "a", "model": "m"}, 1),
        ("agents/a/messages", {"model": "m"}, 1),
        ("rooms/7/messages", {}, 1),
        ("agents/a/chat/completions", {}, 1),
        ("chat/completions", {}, 2),
        ("our/gateway", {"model": "m"}, 2),
    ],
)
def test_only_a_request_that_is_plainly_for_a_model_is_sent_again(path, fields, requests):
    script = Script(b"", FakeStream("a"))
    with wholestream.wrap(
        script.library.Client(transport=script.library.MockTransport(script)), resume=2, api="chat"
    ) as http:
        http.post(f"http://llm.invalid/v1/{path}", json={"messages": [], "stream": True} | fields)
    assert len(script.requests) == requests

import pytest

from tests.examples import TEXT, faulty, run_recipe
from tests.markup.writing import DIALECTS
from tests.support import DONE, chunk
from wholestream.testing import FakeStream

FRAMEWORKS = [
    "with_langchain.py",
    "with_pydantic_ai.py",
    "with_llama_index.py",
    "with_openai_agents.py",
    "with_litellm.py",
]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_framework_fails_alone_and_works_wrapped(server, name):
    server.script = faulty
    assert TEXT not in run_recipe(server, name, protected=False).stdout
    assert server.requests, "it failed before it reached the server"
    result = run_recipe(server, name)
    assert result.returncode == 0, result.stderr
    assert result.stdout == TEXT, result.stderr


def test_an_agent_stalls_on_a_leaked_call_and_finishes_with_the_fix(server):
    markup = DIALECTS["qwen"]([("free_seats", {"port": "Oban"})])

    def leaky(exchange):
        last = exchange.json["messages"][-1]
        exchange.reply(FakeStream(f"{last['content']} seats are free." if last["role"] == "tool" else markup))

    server.script = leaky
    assert run_recipe(server, "leaky_agent.py", protected=False).stdout == markup + "\n"
    result = run_recipe(server, "leaky_agent.py")
    assert result.stdout == "4 seats are free.\n", result.stderr


@pytest.mark.parametrize("reason", [None, "length", "tool_calls", "stop", "content_filter"])
def test_langgraph_runs_a_call_whose_arguments_were_cut_and_not_when_wrapped(server, reason):
    ending = [chunk(finish=reason), DONE] if reason else []
    server.serve([*FakeStream("", tool_calls=[("pay", '{"amount": 1')], faults=["cut"]), *ending])
    assert run_recipe(server, "paying_agent.py", protected=False).stdout == "pay(amount=1)\n"
    result = run_recipe(server, "paying_agent.py")
    assert result.stdout == ""
    assert "was cut off" in result.stderr

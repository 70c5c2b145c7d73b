import pytest

from tests.examples import TEXT, faulty, run_recipe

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
    assert (result.returncode, result.stdout) == (0, TEXT), result.stderr

import pytest

from tests.examples import TEXT, faulty, run_python, run_recipe

FRAMEWORKS = [
    "with_langchain.py",
    "with_pydantic_ai.py",
    "with_llama_index.py",
    "with_openai_agents.py",
    "with_litellm.py",
    "with_litellm_vllm.py",
]
CLIENT_SESSION = """
import os, sys, httpx, litellm, wholestream
litellm.client_session = wholestream.wrap(httpx.Client())
messages = [{"role": "user", "content": "Hi"}]
stream = litellm.completion(sys.argv[1], messages, stream=True, api_base=os.environ["OPENAI_BASE_URL"])
print("".join(chunk.choices[0].delta.content or "" for chunk in stream))
"""


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_framework_fails_alone_and_works_wrapped(server, name):
    server.script = faulty
    assert TEXT not in run_recipe(server, name, protected=False).stdout
    assert server.requests, "it failed before it reached the server"
    result = run_recipe(server, name)
    assert (result.returncode, result.stdout) == (0, TEXT), result.stderr


@pytest.mark.parametrize(("route", "protected"), [("openai", True), ("hosted_vllm", False)])
def test_litellms_client_session_covers_only_some_routes(server, route, protected):
    server.script = faulty
    result = run_python(server, "-c", CLIENT_SESSION, f"{route}/my-model")
    assert (TEXT in result.stdout, bool(server.requests)) == (protected, True), result.stderr

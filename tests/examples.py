"""Run the manual's examples against a faulty local server."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import api_at
from wholestream.testing import FakeStream

ROOT = Path(__file__).parents[1]
RECIPES = ROOT / "docs/recipes"
TEXT = "héllo 😀 삼성"


def faulty(exchange):
    if exchange.json.get("stream"):
        api = api_at(exchange.path)
        exchange.reply(FakeStream(TEXT, api=api, faults=["split_bytes", "split_surrogates", "heartbeats"]))
    else:
        exchange.reply_json({"choices": [{"index": 0, "message": {"content": TEXT}, "finish_reason": "stop"}]})


def environment(server):
    """Every client goes to the local server, and nowhere else."""
    return {
        **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "SPARE_KEY"], "none"),
        **dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], f"{server.url}/v1"),
        **dict.fromkeys(["ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT"], server.url),
        **dict.fromkeys(["LITELLM_LOCAL_MODEL_COST_MAP", "OPENAI_AGENTS_DISABLE_TRACING"], "true"),
        "no_proxy": "127.0.0.1",
        "PYTHONUTF8": "1",
    }


def run_python(server, *arguments, cwd=None):
    command, variables = [sys.executable, *arguments], os.environ | environment(server)
    return subprocess.run(
        command, env=variables, cwd=cwd, capture_output=True, encoding="utf-8", errors="replace", timeout=300
    )


def run_recipe(server, name, *, protected=True, cwd=None):
    disable = (
        ""
        if protected
        else "import wholestream; wholestream.wrap = wholestream.wrap_all = lambda client=None, **_: client; "
    )
    return run_python(
        server, "-c", f"{disable}import runpy; runpy.run_path({str(RECIPES / name)!r}, run_name='__main__')", cwd=cwd
    )

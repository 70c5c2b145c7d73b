"""Real servers, with a small model that really talks. `LLAMA_SERVER` and `OLLAMA` are the programs' paths."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.live.processes import free_port, running

WITH_MODEL_SERVERS = ("test_llama_cpp.py", "test_ollama.py", "test_outages.py", "test_resume.py")
CHATML = (
    "{{ range $i, $m := .Messages }}{{ if $i }}<|im_end|>\n{{ end }}<|im_start|>{{ .Role }}\n{{ .Content }}"
    '{{ if and (eq (len (slice $.Messages $i)) 1) (ne .Role "assistant") }}<|im_end|>\n<|im_start|>assistant\n{{ end }}'
    "{{ end }}"
)


@pytest.hookimpl(tryfirst=True)  # some versions of xdist read the groups in this same hook
def pytest_collection_modifyitems(items):
    """One worker runs all that needs a real model server, and each other module stays whole, to share its fixtures."""
    for item in items:
        group = "model_servers" if item.path.name in WITH_MODEL_SERVERS else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def smol_model(tmp_path_factory):
    model = tmp_path_factory.mktemp("model") / "smol.gguf"
    subprocess.run([sys.executable, Path(__file__).parent / "model/smol_model.py", model], check=True)
    return model


@pytest.fixture(scope="session")
def ollama_server(smol_model, tmp_path_factory):
    """It has the model as `m`, and as `small` with a context of 128 tokens."""
    home, port = tmp_path_factory.mktemp("ollama"), free_port()
    settings = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": str(home / "models")}
    program, variables = os.environ["OLLAMA"], os.environ | settings | {"HOME": str(home), "no_proxy": "127.0.0.1"}
    with running([program, "serve"], "/api/version", port, env=variables) as process:
        for name, context in (("m", 1024), ("small", 128)):
            parameters = f"PARAMETER num_ctx {context}\nPARAMETER num_thread 1\nPARAMETER stop <|im_end|>"
            (home / "Modelfile").write_text(f'FROM {smol_model}\nTEMPLATE """{CHATML}"""\n{parameters}\n')
            subprocess.run([program, "create", name], cwd=home, env=variables, check=True, capture_output=True)
        yield process

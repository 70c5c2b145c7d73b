import os
import signal
import subprocess
import sys
import venv

import pytest

from tests.examples import environment
from tests.support import LIBRARIES
from wholestream._cli import main
from wholestream.testing import FakeStream

pytestmark = pytest.mark.slow

RUN = [sys.executable, "-m", "wholestream", "run"]
LIBRARY = LIBRARIES[0].__name__
ASK = f"""
import os, {LIBRARY}

def ask():
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    response = {LIBRARY}.post(url, json={{"model": "m", "stream": True}})
    print("protected" if "truncated" in response.text else "bare")
"""


@pytest.fixture
def run(server, tmp_path):
    server.serve(FakeStream("a", faults=["cut"]))
    (tmp_path / "asking.py").write_text(ASK)

    def run(program, *flags, python=sys.executable, **variables):
        (tmp_path / "app.py").write_text(program)
        variables = os.environ | environment(server) | variables
        command = [*RUN, *flags, "--", python, "app.py"]
        return subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return run


def test_a_program_is_protected_with_its_children_and_workers(run):
    program = """
import multiprocessing, subprocess, sys
from asking import ask
if __name__ == "__main__":
    ask()
    subprocess.run([sys.executable, "-c", "from asking import ask; ask()"])
    worker = multiprocessing.get_context("spawn").Process(target=ask)
    worker.start()
    worker.join()
    sys.exit(7)
"""
    result = run(program)
    assert result.stdout.split() == ["protected"] * 3
    assert result.returncode == 7
    assert result.stderr.count("wholestream: WARNING: the stream failed after 2 events") == 3


@pytest.mark.parametrize(
    "logging_set_up",
    [
        "",
        "logging.basicConfig()",
        "logging.basicConfig(level=logging.CRITICAL)",
        "logging.config.dictConfig({'version': 1, 'disable_existing_loggers': True})",
    ],
)
def test_a_warning_reaches_standard_error_once_whatever_the_app_does_to_logging(run, logging_set_up):
    result = run(f"import logging.config\nfrom asking import ask\n{logging_set_up}\nask()")
    assert result.stderr.count("outcome=cut") == 1


def test_the_file_is_applied_and_its_function_may_import_what_is_being_imported(run, tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/hooks.py").write_text(f"from {LIBRARY} import Client\ndef hear(report): print(report.outcome)")
    (tmp_path / "conf/o.toml").write_text('subscribe = ["hooks:hear"]\n[[rules]]\nhost = "127.*"\nobserve = false')
    program, config = "from asking import ask\nask()", ("--config", "conf/o.toml")
    assert run(program, *config).stdout.split() == ["cut", "protected"]
    observed = run(program, *config, "--observe")
    assert observed.stdout.split() == ["cut", "bare"]
    assert "observed=True" in observed.stderr
    off = run(program, *config, WHOLESTREAM="off")
    assert off.stdout == "bare\n"
    assert off.stderr == ""


def test_the_apps_own_wrap_all_still_decides(run):
    assert run("import wholestream\nwholestream.wrap_all(observe=True)\nimport asking\nasking.ask()").stdout == "bare\n"


def test_a_program_that_calls_no_model_imports_none_of_it_and_keeps_its_sitecustomize(run, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("OWNER = 'theirs'")
    program = """
import sys, sitecustomize
print(sitecustomize.OWNER, [name for name in [*sys.modules, *sys.path] if "wholestream" in name or "wrapt" in name])
"""
    result = run(program, PYTHONPATH=str(tmp_path / "site"))
    assert result.stdout == "theirs []\n"
    assert result.stderr == ""


def test_a_python_that_lacks_wholestream_runs_as_before(run, tmp_path):
    venv.create(tmp_path / "bare")
    (tmp_path / "httpx.py").write_text("print('imported')")
    result = run("import httpx", python=str(tmp_path / "bare/bin/python"))
    assert result.stdout == "imported\n"
    assert result.stderr == ""
    assert result.returncode == 0


def test_the_program_gets_its_signals_and_its_arguments():
    program = "import sys, time; print(sys.argv[1:], flush=True); time.sleep(30)"
    with subprocess.Popen([*RUN, sys.executable, "-c", program, "--", "--observe"], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"['--', '--observe']\n"
        process.send_signal(signal.SIGTERM)
    assert process.returncode == -signal.SIGTERM


def test_a_bad_file_stops_it_before_the_program_starts(run, tmp_path):
    (tmp_path / "o.toml").write_text("resum = 3")
    for name, words in (("o.toml", "o.toml: unknown option 'resum'"), ("none.toml", "none.toml")):
        result = run("print('started')", "--config", name)
        assert result.returncode == 2
        assert result.stdout == ""
        assert words in result.stderr


def test_a_preset_finishes_a_cut_reply_and_a_bad_fallback_stops_it_at_the_start(run, server, tmp_path):
    server.script = lambda exchange: exchange.reply(
        FakeStream("first words", faults=["cut"]) if len(server.requests) == 1 else FakeStream("second reply")
    )
    program = """
import openai
chunks = openai.OpenAI(max_retries=0).chat.completions.create(model="m", messages=[], stream=True)
print("".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices))
"""
    assert run(program, "--preset", "agent").stdout == "second reply\n"
    unset = f'[[rules]]\nhost = "127.*"\nfallback = [{{ base_url = "{server.url}", api_key_env = "UNSET_KEY" }}]'
    for options, words in (
        (unset, "fallback 1: the variable UNSET_KEY is not set"),
        ('fallback = [{ model = "small" }]', "fallback must be inside a rule that names a host or a model"),
    ):
        (tmp_path / "o.toml").write_text(options)
        result = run("print('started')", "--preset", "agent", "--config", "o.toml")
        assert result.returncode == 2
        assert result.stdout == ""
        assert words in result.stderr


def test_a_missing_program_is_named():
    result = subprocess.run([*RUN, "--", "no-such-program"], capture_output=True, text=True)
    assert result.returncode == 127
    assert "cannot run 'no-such-program'" in result.stderr
    with pytest.raises(SystemExit, match="2"):
        main(["run", "--observe", "--"])


def test_a_subscriber_hears_once_if_the_app_loads_the_same_file_and_rules_do_not_end_observing(run, tmp_path):
    (tmp_path / "hooks.py").write_text("def hear(report): print(report.observed)")
    (tmp_path / "o.toml").write_text('subscribe = ["hooks:hear"]')
    program = """
import wholestream, asking
with wholestream.options(**wholestream.load_options("o.toml"), rules=[]):
    asking.ask()
"""
    assert run(program, "--config", "o.toml", "--observe").stdout.split() == ["True", "bare"]


def test_verbose_names_each_host_once_each_further_attempt_and_the_outcomes(run, server, tmp_path):
    (tmp_path / "o.toml").write_text("resume = 1")
    server.script = lambda exchange: exchange.reply(FakeStream("a", faults=["cut"] * (len(server.requests) != 2)))
    errors = run("from asking import ask\nask()\nask()", "--verbose", "--config", "o.toml").stderr
    assert errors.count(f"protects {server.url.removeprefix('http://')}\n") == 1
    assert errors.count("(attempt 2)") == 2
    assert errors.endswith("has seen: 1 whole, 1 cut\n")


def test_observing_is_verbose_and_each_forked_worker_speaks_for_itself(run):
    program = """
import multiprocessing
from asking import ask
worker = multiprocessing.get_context("fork").Process(target=ask)
worker.start()
worker.join()
"""
    errors = run(program, "--observe").stderr
    assert errors.count("observes 127.0.0.1") == 1
    assert errors.count("has seen: 1 cut") == 1
    assert errors.count("has seen: no response of a model") == 1
    assert run(program, "--observe", WHOLESTREAM="off").stderr == ""


def test_a_stream_that_passes_unread_is_not_said_to_be_protected(run, server):
    server.serve([b'data: {"progress": 1}\n\n'])
    errors = run("from asking import ask\nask()", "--verbose").stderr
    assert "protects" not in errors
    assert "no response of a model" in errors


def test_a_launcher_that_puts_its_own_sitecustomize_first_does_not_hide_ours(run, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('theirs')")
    launcher = """
import os, sys
os.environ["PYTHONPATH"] = "site" + os.pathsep + os.environ["PYTHONPATH"]
os.execl(sys.executable, sys.executable, "-c", "from asking import ask; ask()")
"""
    assert run(launcher).stdout.split() == ["theirs", "protected"]


@pytest.mark.skipif(len(LIBRARIES) < 2, reason="it needs both HTTP libraries")
def test_libraries_that_two_threads_import_at_once_are_both_protected(run):
    program = """
import os
from concurrent.futures import ThreadPoolExecutor

def is_protected(name):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    return "truncated" in __import__(name).post(url, json={"messages": [], "stream": True}).text

print(*ThreadPoolExecutor().map(is_protected, ["httpx", "httpx2"]))
"""
    assert [run(program).stdout for _ in range(3)] == ["True True\n"] * 3


def test_an_isolated_python_gets_a_warning():
    result = subprocess.run([*RUN, "--", sys.executable, "-I", "-c", "pass"], capture_output=True, text=True)
    assert "-I is not protected" in result.stderr

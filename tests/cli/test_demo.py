import subprocess
import sys

from wholestream._cli import main


def test_the_demo_shows_the_stock_sdk_failing_and_the_wrapped_one_not():
    out = subprocess.check_output([sys.executable, "-X", "utf8", "-m", "wholestream", "demo"], encoding="utf-8")
    stock, wrapped = ("\n".join(line for line in out.splitlines() if label in line) for label in ("stock:", "wrapped:"))
    for symptom in ("UnicodeDecodeError", "surrogates not allowed", "JSONDecodeError", "assistantassistant"):
        assert (symptom in stock, symptom in wrapped) == (True, False)
    assert (wrapped.count('"héllo 😀"'), "cut off" in stock, "cut off" in wrapped) == (3, False, True)
    assert ("15 mg" in stock, "15 mg" in wrapped) == (False, True)
    assert ("Each day" in stock, "Each day" in wrapped, wrapped.count("15 mg")) == (True, False, 2)
    assert ("<tool_call>" in stock, "<tool_call>" in wrapped, 'find_ferry with {"port":"Oban"}' in wrapped) == (1, 0, 1)
    assert "2 split_character" in out


def test_the_demo_names_the_extra_that_it_needs(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert main(["demo"]) == 2
    assert "[openai]" in capsys.readouterr().err

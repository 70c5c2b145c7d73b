import subprocess
import sys

from wholestream._cli import main


def test_the_demo_shows_the_stock_sdk_failing_and_the_wrapped_one_not():
    out = subprocess.check_output([sys.executable, "-X", "utf8", "-m", "wholestream", "demo"], encoding="utf-8")
    stock, wrapped = ("\n".join(line for line in out.splitlines() if label in line) for label in ("stock:", "wrapped:"))
    for symptom in ("UnicodeDecodeError", "surrogates not allowed", "JSONDecodeError", "assistantassistant"):
        assert symptom in stock
        assert symptom not in wrapped
    assert wrapped.count('"héllo 😀"') == 3
    assert "cut off" not in stock
    assert "cut off" in wrapped
    assert "15 mg" not in stock
    assert "15 mg" in wrapped
    assert "Each day" in stock
    assert "Each day" not in wrapped
    assert wrapped.count("15 mg") == 3
    assert ("<tool_call>" in stock) == 1
    assert ("<tool_call>" in wrapped) == 0
    assert ('find_ferry with {"port":"Oban"}' in wrapped) == 1
    assert "2 split_character" in out


def test_the_demo_names_the_extra_that_it_needs(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert main(["demo"]) == 2
    assert "[openai]" in capsys.readouterr().err

import os
import sys
from pathlib import Path

import pytest

import wholestream

FIRST_FORMAT = Path(__file__).parent / "options-1.toml"


def test_a_file_in_the_first_format_gives_its_options():
    options = wholestream.load_options(FIRST_FORMAT)
    assert options == {
        "api": "chat",
        "capture": "captures",
        "fix": ["mojibake", "leaked_calls"],
        "hold": "reply",
        "max_event_bytes": 10**6,
        "observe": False,
        "on_end": print,
        "on_repair": repr,
        "prefill": True,
        "reject": ["loop"],
        "require_end": True,
        "resume": 3,
        "resume_within": 60,
        "stall_timeout": 2.5,
        "strict": False,
        "subscribe": [print, os.path.basename],
        "token_bytes": bytes,
        "rules": [{"host": "*.local", "model": "qwen*", "hold": None, "on_end": repr}],
    }
    wholestream.wrap_all(**options).undo()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_notepad_saved_works(tmp_path, encoding):
    (path := tmp_path / "o.toml").write_bytes('capture = "é"\r\n[[rules]]\r\nresume = 1'.encode(encoding))
    assert wholestream.load_options(path) == {"capture": "é", "rules": [{"resume": 1}]}


def test_a_function_is_found_beside_the_file(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "beside", raising=False)
    (tmp_path / "beside.py").write_text("def count(report): pass")
    (path := tmp_path / "o.toml").write_text('subscribe = ["beside:count"]')
    assert wholestream.load_options(path)["subscribe"] == [sys.modules["beside"].count]
    assert str(tmp_path) not in sys.path


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"resum = 3", "unknown option 'resum'"),
        (b'resume = "3"', "resume must be"),
        (b"resume = 2026-01-01", "resume must be"),
        (b'fix = "mojibake"', "fix must be a list"),
        (b'hold = "reply"', "hold says how to resume"),
        (b"[[rules]]\n[[rules]]\nhots = 'a'", "rule 2: unknown option 'hots'"),
        (b"[rules]\nhost = 'a'", "rules must be a list"),
        (b"[wholestream]\nresume = 1", "unknown option 'wholestream'"),
        (b'on_end = "print"', "on_end must name a function"),
        (b"on_end = 1", "on_end must name a function"),
        (b'on_end = "os:sep"', "on_end must be None or a plain"),
        (b'subscribe = "builtins:print"', "subscribe must be a list"),
        (b'subscribe = ["no_such_module:f"]', "subscribe names 'no_such_module:f', which cannot be loaded"),
        (b"resume = \n", "is not valid TOML: .*line 1"),
        (b"capture = '\xe9'", "is not valid TOML: .*decode"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, content, words):
    (path := tmp_path / "fleet.toml").write_bytes(content)
    with pytest.raises(ValueError, match=rf"fleet\.toml.* {words}"):
        wholestream.load_options(path)

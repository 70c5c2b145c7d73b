import pytest

from wholestream._launch.isolation import isolating_flag


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("python -I app.py", "-I"),
        ("env A=1 /usr/bin/python3.12 -uE app.py", "-E"),
        ("python -X utf8 -W error -S -m app", "-S"),
        ("python -WError app.py -E", None),
        ("python -m app -I", None),
        ("python -mApp.Idle", None),
        ("grep -E python", None),
    ],
)
def test_only_a_flag_of_pythons_own_counts(command, flag):
    assert isolating_flag(command.split()) == flag


def test_a_programs_first_line_counts_too(tmp_path, monkeypatch):
    (tmp_path / "tool").write_text("#!/usr/bin/python3 -E\n")
    (tmp_path / "tool").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert isolating_flag(["tool"]) == "-E"

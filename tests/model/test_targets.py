import pytest

import wholestream
from tests.examples import ROOT
from tests.support import sdk
from wholestream._model.options import REJECTS, check_for_everyone, resolve

KEY = "sk-secret"


@pytest.mark.parametrize(
    ("fallback", "cause"),
    [
        ({"api_key": KEY}, "must be a list"),
        ([{}], "fallback 1: it must be a dict"),
        ([{"model": "m"}, {"key": KEY}], "fallback 2: unknown key 'key'"),
        ([{"model": ""}], "model must be a string"),
        ([{"base_url": "spare.invalid/v1", "api_key": KEY}], "begins with https"),
        ([{"base_url": f"https://me:{KEY}@spare.invalid"}], "must not hold credentials"),
        ([{"api_key": KEY, "api_key_env": "PATH"}], "not both"),
        ([{"api_key_env": "NO_SUCH_KEY"}], "NO_SUCH_KEY is not set"),
        ([{"api_key_env": KEY}], "is not set"),
        ([{"api_key": f"{KEY}\nx"}], "no header can hold"),
    ],
)
@pytest.mark.parametrize("in_rule", [False, True])
def test_a_bad_target_is_an_error_at_the_start_that_shows_no_key(fallback, cause, in_rule):
    options = {"rules": [{"model": "m", "fallback": fallback}]} if in_rule else {"fallback": fallback}
    with sdk() as client, pytest.raises(ValueError, match=cause) as caught:
        wholestream.wrap(client, resume=1, **options)
    assert KEY not in str(caught.value)


def test_the_checked_options_show_no_key():
    assert KEY not in repr(
        resolve({"resume": 1, "fallback": [{"base_url": f"http://a.invalid?k={KEY}", "api_key": KEY}]})
    )


@pytest.mark.parametrize("options", [{"fallback": [{"model": "m"}]}, {"resume_after": 9}])
def test_they_need_resume(options):
    with pytest.raises(ValueError, match="needs resume"):
        resolve(options)


@pytest.mark.parametrize(
    "options", [{"fallback": [{"model": "m"}]}, {"rules": [{"host": "*", "fallback": [{"model": "m"}]}]}]
)
def test_under_wrap_all_a_fallback_must_be_in_a_rule_that_names_something(options):
    with pytest.raises(ValueError, match="inside a rule"):
        wholestream.wrap_all(preset="chat", **options)


def test_a_file_names_a_variable_and_never_a_key(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARE_KEY", KEY)
    path = tmp_path / "options.toml"
    path.write_text('preset = "agent"\n[[rules]]\nmodel = "m"\nfallback = [{api_key_env = "SPARE_KEY"}]\n')
    options = wholestream.load_options(path)
    assert KEY not in repr(options)
    assert resolve(options)["rules"][0]["fallback"][0].api_key == KEY
    path.write_text(path.read_text().replace("api_key_env", "api_key"))
    with pytest.raises(ValueError, match="must not hold a key"):
        wholestream.load_options(path)


def test_a_preset_is_short_for_its_options_and_one_beside_it_wins():
    chat = {"resume": 3, "resume_after": 300, "stall_timeout": 900}
    agent = chat | {"hold": "reply", "fix": ["leaked_calls"], "reject": REJECTS}
    assert resolve({"preset": "chat"}) == resolve(chat) | {"preset": "chat"}
    assert resolve({"preset": "agent"}) == resolve(agent) | {"preset": "agent"}
    assert resolve({"preset": "agent", "hold": None})["hold"] is None
    assert resolve({"preset": "agent", "resume": 0})["resume"] == 0
    assert resolve({"rules": [{"preset": "agent"}]})["rules"][0]["hold"] == "reply"


def test_the_manuals_file_for_outages_is_accepted(monkeypatch):
    monkeypatch.setenv("SPARE_KEY", KEY)
    options = resolve(wholestream.load_options(ROOT / "docs/recipes/fleet/outages.toml"))
    check_for_everyone(options)
    assert options["rules"][0]["fallback"][0].model == "their-model"

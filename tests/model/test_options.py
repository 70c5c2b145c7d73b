import pytest

import wholestream
from tests.support import LIBRARIES


async def coroutine_function(_): ...


ENTRY_POINTS = [
    lambda **options: wholestream.wrap(LIBRARIES[0].Client(transport=LIBRARIES[0].MockTransport(None)), **options),
    lambda **options: getattr(wholestream, LIBRARIES[0].__name__).Transport(**options),
    lambda **options: wholestream.repair([], **options),
    lambda **options: wholestream.arepair([], **options),
    lambda **options: wholestream.deltas([], **options),
    lambda **options: wholestream.adeltas([], **options),
]


@pytest.mark.parametrize("call", ENTRY_POINTS)
def test_an_unknown_option_is_refused_with_the_known_ones(call):
    with pytest.raises(TypeError, match=r"'strcit'.*api, on_repair, strict"):
        call(strcit=True)


@pytest.mark.parametrize("call", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("option", "value", "accepted"),
    [
        ("api", "telnet", "chat, completions"),
        ("on_repair", 1, "callable"),
        ("on_repair", coroutine_function, "not async"),
        ("strict", "yes", "True or False"),
        ("require_end", None, "True or False"),
        ("stall_timeout", 0, "above 0"),
        ("stall_timeout", float("nan"), "above 0"),
        ("max_event_bytes", True, "positive integer"),
        ("fix", ["mojibak"], "byte_tokens, mojibake"),
        ("fix", "mojibake", "a list of names"),
        ("token_bytes", {}, "callable"),
    ],
)
def test_a_bad_value_is_refused_with_what_is_accepted(call, option, value, accepted):
    with pytest.raises(ValueError, match=f"{option} must be .*{accepted}"):
        call(**{option: value})

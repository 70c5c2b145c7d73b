import pytest

from wholestream._model.request import Request


def test_a_field_is_decoded_once():
    request = Request("POST", b'{"n": 2, "tools": [{"type": "function"}]}')
    assert request["n"] == 2
    assert request.get("model") is None
    assert list(request) == ["n", "tools"]
    assert request["tools"] is request["tools"]


@pytest.mark.parametrize("body", [b"", b"[1]", b"model=m", b"\x1f\x8b", b'{"a":' * 100_000])
def test_a_body_that_is_no_json_object_has_no_fields(body):
    assert dict(Request("POST", body)) == {}

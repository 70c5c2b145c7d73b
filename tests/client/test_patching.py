"""`wrap_all` and a tracer patch the same method, and each can come and go in any order."""

from itertools import permutations

import pytest
import wrapt

import wholestream
from tests.support import URL, chunk, responder

METHOD = "_transport_for_url"
ORDERS = [
    order
    for order in permutations(["trace", "untrace", "protect", "undo"])
    if order.index("trace") < order.index("untrace") and order.index("protect") < order.index("undo")
]


def is_protected(library):
    client = library.Client(transport=library.MockTransport(responder(library, [chunk("half")])))
    return b"truncated" in client.post(URL, json={"messages": [], "stream": True}).content


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_a_tracer_that_uses_wrapt_and_wrap_all_each_work_exactly_while_they_are_on(library, order):
    original = vars(library.Client)[METHOD]
    spans, done = [], []

    def traced(wrapped, instance, args, kwargs):
        spans.append(instance)
        return wrapped(*args, **kwargs)

    for step in order:
        if step == "trace":
            wrapt.wrap_function_wrapper(library.Client, METHOD, traced)
        elif step == "untrace":  # as X-Ray and OpenTelemetry do it
            setattr(library.Client, METHOD, getattr(library.Client, METHOD).__wrapped__)
        elif step == "protect":
            protection = wholestream.wrap_all()
        else:
            protection.undo()
        done.append(step)
        spans.clear()
        assert is_protected(library) == ("protect" in done and "undo" not in done), done
        assert len(spans) == ("trace" in done and "untrace" not in done), done
    assert vars(library.Client)[METHOD] is original


def test_undo_leaves_a_later_patch_that_is_a_plain_function(library, monkeypatch):
    monkeypatch.setattr(library.Client, METHOD, vars(library.Client)[METHOD])
    spans = []
    with wholestream.wrap_all():
        ours = getattr(library.Client, METHOD)
        setattr(library.Client, METHOD, lambda client, url: spans.append(url) or ours(client, url))
        assert is_protected(library)
    assert not is_protected(library)
    with wholestream.wrap_all():
        assert is_protected(library)
    assert len(spans) == 3

"""Tell from a stream's first events which API it speaks."""

import msgspec

from wholestream._apis import api_of_event
from wholestream._apis.api import Api
from wholestream._apis.failures import is_failure
from wholestream._engine.heartbeats import is_heartbeat
from wholestream._model.json import obj, string
from wholestream._model.payload import DONE, Payload


class Guess(msgspec.Struct, frozen=True):
    """The API that the request suggests. An event of another API overrules it."""

    api: Api | None = None
    firm: bool = False  # even an event of no known API is read as this one's


class Evidence(msgspec.Struct, frozen=True):
    """What an event shows: an API, or with `None`, that it belongs to none."""

    api: Api | None


def evidence_in(payload: Payload, name: bytes, expected: Api) -> Evidence | None:
    """There is no evidence in what any API may send: a heartbeat, an error, `[DONE]` or broken JSON."""
    for value in [*payload.values, payload.unreadable]:
        event = obj(value)
        if api := expected if expected.recognises(event) else api_of_event(event):
            return Evidence(api)
        if is_failure(value, name) or string(value).startswith("{"):
            return None
        # A chunk without a choice, such as Azure's first, could be from chat or from completions.
        if not (value == DONE or "choices" in event or is_heartbeat(value, name)):
            return Evidence(None)
    return None

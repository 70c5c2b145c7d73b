"""The faults that `FakeStream` knows. One in the structure of a stream takes its events, and returns new ones."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from wholestream._model.json import Json

Events = list[Json]
FaultName = Literal[
    # In the bytes.
    "split_reads",
    "split_bytes",
    "split_surrogates",
    "invalid_bytes",
    "heartbeats",
    # In how it ends.
    "cut",
    "error",
    "dropped",
    "stalled",
    # In what the model says.
    "length",
    "empty",
    "loop",
    "leaked_call",
    # In its structure.
    "repeated_role",
    "repeated_name",
    "aborted",
    "missing_start",
    "empty_output",
    "changing_ids",
    "lost_delta",
]
ErrorName = Literal["server_error", "overloaded", "rate_limit", "invalid_request"]


class ServersError(NamedTuple):
    """One error, in the words of each API."""

    status: int
    message: str
    type: str
    googles: str
    amazons: str


ERRORS = {
    "server_error": ServersError(500, "out of memory", "server_error", "INTERNAL", "internalServerException"),
    "overloaded": ServersError(503, "overloaded", "overloaded_error", "UNAVAILABLE", "serviceUnavailableException"),
    "rate_limit": ServersError(
        429, "rate limit reached", "rate_limit_error", "RESOURCE_EXHAUSTED", "throttlingException"
    ),
    "invalid_request": ServersError(
        400, "invalid request", "invalid_request_error", "INVALID_ARGUMENT", "validationException"
    ),
}


class Fault(NamedTuple):
    """A change to the events, and the APIs in which it can happen."""

    apply: Callable[[Events], Events]
    apis: tuple[str, ...]


def _repeated_role(events: Events) -> Events:
    for event in events:
        event["choices"][0]["delta"]["role"] = "assistant"
    return events


def _repeated_name(events: Events) -> Events:
    names: dict[int, str] = {}
    for event in events:
        for call in event["choices"][0]["delta"].get("tool_calls", ()):
            call["function"]["name"] = names.setdefault(call["index"], call["function"].get("name"))
    return events


def _aborted(events: Events) -> Events:
    events[-1]["choices"][0]["finish_reason"] = "abort"
    return events


def _missing_start(events: Events) -> Events:
    """A call keeps its start, since nothing could supply its name."""

    def is_kept(event: Json) -> bool:
        opens = event["type"].endswith((".created", ".added", "_start"))
        return not opens or "name" in (event.get("item") or event.get("content_block") or {})

    kept = list(filter(is_kept, events))
    return [event | {"sequence_number": n} if "sequence_number" in event else event for n, event in enumerate(kept)]


def _empty_output(events: Events) -> Events:
    return [*events[:-1], events[-1] | {"response": events[-1]["response"] | {"output": []}}]


def _changing_ids(events: Events) -> Events:
    for number, event in enumerate(events):
        for key in {"response", "item"} & event.keys():
            event[key] = event[key] | {"id": f"id_{number}"}
        if "item_id" in event:
            event["item_id"] = f"id_{number}"
    return events


def _lost_delta(events: Events) -> Events:
    first = next((event for event in events if event["type"] == "response.output_text.delta"), None)
    return [event for event in events if event is not first]


STRUCTURE_FAULTS = {
    "repeated_role": Fault(_repeated_role, ("chat",)),
    "repeated_name": Fault(_repeated_name, ("chat",)),
    "aborted": Fault(_aborted, ("chat", "completions")),
    "missing_start": Fault(_missing_start, ("responses", "messages")),
    "empty_output": Fault(_empty_output, ("responses",)),
    "changing_ids": Fault(_changing_ids, ("responses",)),
    "lost_delta": Fault(_lost_delta, ("responses",)),
}

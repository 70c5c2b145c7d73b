"""The faults that `FakeStream` knows. A fault in the structure of a stream is a function of its events."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from wholestream._model.json import Json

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
    "silent",
    # In its place.
    "refused",
    "no_response",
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


class ErrorWording(NamedTuple):
    """One error, in the words of each API."""

    status: int
    message: str
    type: str
    google_status: str
    amazon_exception: str


ERRORS = {
    "server_error": ErrorWording(500, "out of memory", "server_error", "INTERNAL", "internalServerException"),
    "overloaded": ErrorWording(503, "overloaded", "overloaded_error", "UNAVAILABLE", "serviceUnavailableException"),
    "rate_limit": ErrorWording(
        429, "rate limit reached", "rate_limit_error", "RESOURCE_EXHAUSTED", "throttlingException"
    ),
    "invalid_request": ErrorWording(
        400, "invalid request", "invalid_request_error", "INVALID_ARGUMENT", "validationException"
    ),
}


class StructureFault(NamedTuple):
    """A change to the events, and the APIs in which it can happen."""

    apply: Callable[[list[Json]], list[Json]]  # it may change the events that it is given
    apis: tuple[str, ...]


def _repeated_role(events: list[Json]) -> list[Json]:
    for event in events:
        event["choices"][0]["delta"]["role"] = "assistant"
    return events


def _repeated_name(events: list[Json]) -> list[Json]:
    names: dict[int, str] = {}
    for event in events:
        for call in event["choices"][0]["delta"].get("tool_calls", ()):
            function = call["function"]
            first_name = names.setdefault(call["index"], function.get("name"))
            function["name"] = first_name
    return events


def _aborted(events: list[Json]) -> list[Json]:
    events[-1]["choices"][0]["finish_reason"] = "abort"
    return events


def _missing_start(events: list[Json]) -> list[Json]:
    """Leave out each event that opens something, and number the rest as if they had never been there."""
    kept = [event for event in events if not _can_be_supplied(event)]
    for number, event in enumerate(kept):
        if "sequence_number" in event:
            event["sequence_number"] = number
    return kept


def _can_be_supplied(event: Json) -> bool:
    """Any opening event can, but for that of a call, since nothing else has the call's name."""
    if not event["type"].endswith((".created", ".added", "_start")):
        return False
    return "name" not in event.get("item", {}) and "name" not in event.get("content_block", {})


def _empty_output(events: list[Json]) -> list[Json]:
    final = events[-1]
    final["response"] = final["response"] | {"output": []}
    return events


def _changing_ids(events: list[Json]) -> list[Json]:
    for number, event in enumerate(events):
        for key in ("response", "item"):
            if key in event:
                event[key] = event[key] | {"id": f"id_{number}"}
        if "item_id" in event:
            event["item_id"] = f"id_{number}"
    return events


def _lost_delta(events: list[Json]) -> list[Json]:
    for position, event in enumerate(events):
        if event["type"] == "response.output_text.delta":
            del events[position]
            break
    return events


STRUCTURE_FAULTS = {
    "repeated_role": StructureFault(_repeated_role, ("chat",)),
    "repeated_name": StructureFault(_repeated_name, ("chat",)),
    "aborted": StructureFault(_aborted, ("chat", "completions")),
    "missing_start": StructureFault(_missing_start, ("responses", "messages")),
    "empty_output": StructureFault(_empty_output, ("responses",)),
    "changing_ids": StructureFault(_changing_ids, ("responses",)),
    "lost_delta": StructureFault(_lost_delta, ("responses",)),
}

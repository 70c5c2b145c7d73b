"""A fault that a stream has had. It travels with its event, and is reported once that event is delivered."""

from dataclasses import dataclass

LOSSES = frozenset({"invalid_bytes", "lone_surrogate", "server_replacement"})  # of a character, which `strict` refuses
UNUSABLE_CALLS = frozenset({"broken_call", "leaked_call"})  # these can only be reported

Fault = tuple[str, str | None]  # a `Repair.kind`, and the channel if there is one


@dataclass(frozen=True, slots=True)
class Repair:
    """One kind of fault, in one channel of one event.

    Attributes:
        kind: The name of the repair, such as `split_character`.
        event: The event's number, from 1. Every event that has data counts.
        channel: Such as `choices[0].content`, or `None` for a fault outside the text.
        lost: Whether text was lost.
    """

    kind: str
    event: int
    channel: str | None
    lost: bool


def repair_of(fault: Fault, event: int) -> Repair:
    kind, channel = fault
    return Repair(kind, max(event, 1), channel, lost=kind in LOSSES or kind == "text_mismatch")

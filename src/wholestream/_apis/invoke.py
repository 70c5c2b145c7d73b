"""Bedrock's `invoke` streams each maker's own events. We read few of them, but all such streams end alike."""

from wholestream._model.payload import first_object

ENDING = "amazon-bedrock-invocationMetrics"


def is_last_event(data: bytes, *, is_first: bool) -> bool:
    """Whether an event's data ends the stream."""
    if b"amazon-bedrock-" not in data:
        return False
    event = first_object(data)
    if ENDING in event:
        return True
    # If a guardrail blocks the prompt, the model is never invoked, and the only event has no metrics.
    return is_first and event.get("amazon-bedrock-guardrailAction") == "INTERVENED"

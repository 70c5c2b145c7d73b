"""Bedrock's `invoke` streams each maker's own events. We read few of them, but all such streams end alike."""

from wholestream._model.payload import first_object

ENDING = "amazon-bedrock-invocationMetrics"


def is_last_event(data: bytes) -> bool:
    return ENDING.encode() in data and ENDING in first_object(data)

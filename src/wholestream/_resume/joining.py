"""Join the runs of a reply that was held. Nobody saw it arrive, and the SDK then builds a few objects, not hundreds."""

from msgspec.structs import replace

from wholestream._model.events import Event, Events, MoreText, Run
from wholestream._model.json import with_text_replaced, write


def joined(events: Events) -> Events:
    """Each run becomes its first event, with all the text. An event with fields of its own is in no run."""
    out: list[Event] = []
    more_texts: dict[int, list[str]] = {}  # by the place in `out` of a run's first event
    first = 0
    for event in events:
        if type(event) is MoreText:
            more_texts.setdefault(first, []).append(event.text)
            continue
        if event.kind == "event":
            first = len(out)
        out.append(event)

    left_out = 0
    for place, event in enumerate(out):
        if left_out:
            out[place] = _renumbered(event, left_out)
        if more := more_texts.get(place):
            out[place] = _lengthened(out[place], event.run, more)
            left_out += len(more)
    return [*out]


def _lengthened(event: Event, run: Run | None, more: list[str]) -> Event:
    assert run
    return _with_value(event, with_text_replaced(event.value, run.text, run.text + "".join(more)))


def _renumbered(event: Event, left_out: int) -> Event:
    """Responses numbers its events, and a gap would say that some were lost."""
    number = event.value.get("sequence_number") if event.kind == "event" else None
    if type(number) is not int or number < left_out:
        return event
    return _with_value(event, event.value | {"sequence_number": number - left_out})


def _with_value(event: Event, value: object) -> Event:
    return replace(event, raw=None, data=write(value).encode(), value=value, run=None, parts=None)

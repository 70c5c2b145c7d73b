"""Put calls in the place of markup, in the events that were held back for it."""

from collections import defaultdict

from msgspec.structs import replace

from wholestream._apis.calls import made_up_id
from wholestream._apis.resume_rules import Part
from wholestream._engine.output import own_event
from wholestream._engine.repairer import Repairer
from wholestream._engine.translator import parts_of
from wholestream._markup.finder import Leak
from wholestream._markup.offer import AllowedCall, Offer
from wholestream._model.events import Event, Events, MoreText
from wholestream._model.json import Json


def with_calls(held: Events, choice: int, leak: Leak, repairer: Repairer, offer: Offer) -> Events | None:
    """`None` if the markup must stay text. Then the events are unchanged."""
    api = repairer.api
    if not (api.call_writer and leak.calls):
        return None
    events = [repairer.wire.in_full(event, api.name) if type(event) is MoreText else event for event in held]
    values = [event.value for event in events if event.kind == "event"]
    parts = [part for event in events for part in parts_of(event) if part.group == choice]
    for event in events:
        event.parts = None  # they are about to change
    channels = _channels_that_end_with(leak.text, parts)
    if not (channels and any(part.kind == "finish" for part in parts)):
        return None

    is_signed = any(map(api.call_writer.signs_reasoning, values))
    for channel in channels:
        if channel[0].kind == "answer" or not is_signed:
            _cut(channel, len(leak.text))
    origin = api.resume_rules.identity(values[0]), offer.turn, choice
    rewritten = api.call_writer.with_calls(values, choice, _with_ids(leak, origin))

    sent = {id(event.value): event for event in events}
    repairs = [repair for event in events for repair in event.repairs]
    written: Events = [_written(value, sent.get(id(value)), repairer) for value in rewritten]
    return [*written, Event("filler", b"", repairs=repairs)]


def _channels_that_end_with(markup: str, parts: list[Part]) -> list[list[Part]]:
    """There are several if a server sends its reasoning under several names."""
    by_name: defaultdict[str, list[Part]] = defaultdict(list)
    for part in parts:
        if part.is_streamed:
            by_name[part.channel].append(part)
    return [channel for channel in by_name.values() if "".join(part.text for part in channel).endswith(markup)]


def _cut(channel: list[Part], length: int) -> None:
    """Take so many characters off its end."""
    for part in reversed(channel):
        kept = part.text[: max(len(part.text) - length, 0)]
        part.holder[part.key] = kept
        length -= len(part.text) - len(kept)


def _with_ids(leak: Leak, origin: object) -> list[AllowedCall]:
    """Mistral's templates refuse any id but one of nine letters and digits."""
    calls: dict[str, AllowedCall] = {}
    for position, call in enumerate(leak.calls or ()):
        if not call.id or call.id in calls:
            made = made_up_id(origin, position, call.name, call.arguments)
            call = call._replace(id=made[-9:] if leak.text.lstrip().startswith("[TOOL_CALLS]") else made)
        calls[call.id] = call
    return list(calls.values())


def _written(value: Json, sent: Event | None, repairer: Repairer) -> Event:
    event = own_event(value, repairer.api)
    return replace(event, name=sent.name, extras=sent.extras) if sent else event

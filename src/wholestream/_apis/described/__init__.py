"""What the APIs share that need no repair of their order: Ollama's, Converse, Cohere's and Interactions.

Such an API gives one function, which says what an event holds. Its rules, its deltas and its resuming follow from that.
"""

from collections.abc import Callable, Iterable
from functools import partial

from wholestream._apis.api import Api, Route, as_noted
from wholestream._apis.call_writer import CallWriter
from wholestream._apis.described.contents import Description
from wholestream._apis.described.repair import DescribedRules
from wholestream._apis.described.resume import DescribedResumeRules
from wholestream._apis.described.translate import DescribedTranslator
from wholestream._apis.quirks import Quirks
from wholestream._model.json import Json

__all__ = ["Description", "api_from"]


def api_from(
    description: Description,
    *,
    name: str,
    routes: tuple[Route, ...],
    ending: str,
    recognises: Callable[[Json], bool],
    is_event: Callable[[Json], bool],
    is_reply: Callable[[Json], bool],
    reply_to_events: Callable[[Json], Iterable[Json]],
    event_name: Callable[[Json], bytes] = lambda event: b"",
    is_error: Callable[[Json], bool] = lambda event: False,
    quirks: Quirks,
    reply_of: Callable[[Iterable[Json]], Json],
    history_of: Callable[[Iterable[Json]], list[Json]],
    call_of: Callable[[Json, str, str], Json] = as_noted,
    as_sent: Callable[[list[Json]], list[Json]] = list,
    call_writer: CallWriter | None = None,
) -> Api:
    """The keywords are those of `Api`."""
    return Api(
        name=name,
        routes=routes,
        ending=ending,
        recognises=lambda event: recognises(event) or is_reply(event),
        is_event=is_event,
        is_idle=lambda event: description.of(event).is_idle,
        answer_in=lambda event: description.of(event).answer,
        is_reply=is_reply,
        reply_to_events=reply_to_events,
        event_name=event_name,
        is_error=is_error,
        quirks=quirks,
        rules=partial(DescribedRules, description),
        translator=partial(DescribedTranslator, description),
        reply_of=reply_of,
        history_of=history_of,
        call_of=call_of,
        as_sent=as_sent,
        resume_rules=DescribedResumeRules(description),
        call_writer=call_writer,
    )

"""What the APIs share that need no repair of their order: Ollama's, Converse, Cohere's and Interactions.

Such an API gives one function, which says what an event holds. Its rules, its deltas and its resuming follow from that.
"""

from collections.abc import Callable, Iterable
from functools import partial

from wholestream._apis.api import Api, Route, Shape
from wholestream._apis.calling import Calling
from wholestream._apis.described.contents import Description
from wholestream._apis.described.repair import DescribedRules
from wholestream._apis.described.resume import DescribedResuming
from wholestream._apis.described.translate import DescribedTranslator
from wholestream._apis.readers import Reader
from wholestream._model.json import Json
from wholestream._model.transcript import NativeForm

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
    reader: Reader,
    native: NativeForm,
    calling: Calling | None = None,
) -> Api:
    """The keywords are those of `Api` and `Shape`."""
    return Api(
        name=name,
        routes=routes,
        shape=Shape(
            ending=ending,
            recognises=lambda event: recognises(event) or is_reply(event),
            is_event=is_event,
            is_idle=lambda event: description.of(event).is_idle,
            answer_in=lambda event: description.of(event).answer,
            is_reply=is_reply,
            reply_to_events=reply_to_events,
            event_name=event_name,
            is_error=is_error,
        ),
        reader=reader,
        rules=partial(DescribedRules, description),
        translator=partial(DescribedTranslator, description),
        native=native,
        resuming=DescribedResuming(description),
        calling=calling,
    )

"""What `resume` needs to know about an API."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from wholestream._model.json import Json, write
from wholestream._model.request import Request

# `answer` and `text` are streamed, so two attempts may cut them differently. The others are matched whole.
PartKind = Literal["answer", "text", "opening", "call", "finish", "other"]


class Part(NamedTuple):
    """One thing that an event adds to the reply, and its place in the event: `holder[key]`."""

    kind: PartKind
    group: int  # the choice
    channel: str
    text: str
    holder: Json
    key: str

    @property
    def is_streamed(self) -> bool:
        return self.kind in ("answer", "text")

    def with_text(self, old: str, new: str) -> "Part":
        """The same part of an event that differs only in the text of its run."""
        if self.is_streamed:
            return self._replace(text=new)
        return self._replace(text=self.text.replace(write(old), write(new)))


def whole_part(kind: PartKind, group: int, holder: Json, key: str, value: Any = None) -> Part:
    """A part that is not streamed text. Two attempts match if `value`, by default the field itself, is the same."""
    if value is None:
        value = holder.get(key)
    return Part(kind, group, f"{group}.{kind}", write([key, value]), holder, key)


class ResumeRules(ABC):
    """Reads an API's repaired events as parts, and fits a later attempt's events to the first one's."""

    can_replay = True  # a later attempt may repeat what was delivered, and then go on
    joins_runs = True  # a held reply may go out in fewer events
    can_rejoin = False  # the stream of a background response can be joined again

    @abstractmethod
    def parts(self, event: Json) -> list[Part]:
        """All that an event adds to the reply, in order."""

    @abstractmethod
    def runs_tools(self, request: Request) -> bool:
        """Whether the server may act on this request, so that sending it again could act twice."""

    @abstractmethod
    def shows_tool(self, event: Json) -> bool:
        """Whether an event shows a tool of the server's at work. A gateway or a model may add one unasked."""

    def identity(self, event: Json) -> Json:
        """The fields by which an event names its response. A later attempt's events take those of the first."""
        return {}

    def drop_repeats(self, event: Json) -> None:  # noqa: B027 - most APIs have none
        """Take out of a later attempt's first new event what only belongs at the start of a reply."""

    def settings(self, request: Request) -> Mapping[str, Any]:
        """Where a request has its `temperature` and `seed`."""
        return request

    def signs_of_life(self, first: Json, opening: Json | None) -> list[Json]:
        """Events that the SDK yields, and that add nothing to the reply. Some APIs have none.

        `first` is the attempt's first event, and `opening` the first that the app has had, if any.
        """
        return []

    def after_early_opening(self, event: Json, opening: Json) -> Json | None:
        """An event as it must go out if a sign of life has opened the reply, or `None` if it must not."""
        return event

    def rejoin_point(self, event: Json) -> tuple[str | None, int | None]:
        """For a stream that can be joined again: the response's id and the event's number, if it has them."""
        return None, None


class PrefillRules(ABC):
    """Builds the requests that ask an API to continue a text."""

    forms: tuple[Json, ...] = ({},)  # the extra fields to try, in order
    probe_word = "The"  # one token in every vocabulary
    most_bare_tokens: int | None = None  # if the probe's prompt counts more, the server has wrapped it in a template

    @abstractmethod
    def allows(self, request: Request) -> bool:
        """Whether the reply to this request is one plain text, which the model could continue."""

    @abstractmethod
    def probe(self) -> Json:
        """The fields of a tiny prompt."""

    @abstractmethod
    def continuing(self, request: Json, text: str) -> Json:
        """The request, with the start of its answer."""

    @abstractmethod
    def read_probe(self, reply: Json) -> tuple[Any, str]:
        """The prompt's tokens and the output's text, in an unstreamed reply."""

    @abstractmethod
    def count_as_output(self, event: Json, tokens: int) -> None:
        """Move the prefilled tokens from the prompt to the output, if the event has usage."""

"""Follow a background response, so that its stream can be joined again where it was cut."""

from collections.abc import Callable

from wholestream._apis.resume_rules import ResumeRules
from wholestream._engine.failure import Stop
from wholestream._model.events import Events, MoreText
from wholestream._model.json import Json


class RejoinStage:
    """A stage that changes nothing. It knows the response's id and the number of the last event."""

    def __init__(self, rules: ResumeRules) -> None:
        self._point_of = rules.rejoin_point
        self._id: str | None = None
        self._number: int | None = None
        self._run_counts = False  # the fast path's events are numbered, each one higher than the last

    @property
    def point(self) -> tuple[str, int] | None:
        if self._id and self._number is not None:
            return self._id, self._number
        return None

    def lets_by(self, more: MoreText) -> bool:
        if self._run_counts and self._number is not None:
            self._number += 1
        return True

    def push(self, events: Events, *, is_whole: bool) -> tuple[Events, Stop | None]:
        for event in events:
            if type(event) is MoreText:
                self.lets_by(event)
            elif event.kind == "event":
                response_id, number = self._point_of(event.value)
                self._id = self._id or response_id
                if number is not None:
                    self._number = number
                self._run_counts = number is not None
        return events, None

    def release(self) -> Events:
        return []

    def test_for_repeats(self) -> Callable[[Json], bool]:
        """A server may ignore `starting_after`, and send events that the app already has."""
        joined_after = self._number or 0

        def is_repeat(event: Json) -> bool:
            _, number = self._point_of(event)
            return number is not None and number <= joined_after

        return is_repeat

"""The stages that an option puts at the end of the engine, one a file. Each works for every API alike."""

from typing import Protocol

from wholestream._engine.answer import AnswerWatch
from wholestream._engine.detect import Brief
from wholestream._engine.failure import Stop
from wholestream._engine.output import Output
from wholestream._engine.repairer import Repairer
from wholestream._engine.stages.leaks import LeakStage
from wholestream._engine.stages.reject import RejectStage
from wholestream._model.events import Events, MoreText


class Stage(Protocol):
    """Takes the events of each step, and gives those that can go on. It may hold some back, or end the stream."""

    def lets_by(self, more: MoreText) -> bool:
        """Whether this event may go straight on. If not, change no state, since the event comes again in a `push`."""

    def push(self, events: Events, *, is_whole: bool) -> tuple[Events, Stop | None]:
        """With `is_whole`, the reply has ended well with these events, so nothing may be held any longer."""

    def release(self) -> Events:
        """The stream has failed: give up what is held, as it is."""


def stages_for(brief: Brief, repairer: Repairer, answer: AnswerWatch, output: Output) -> list[Stage]:
    options = brief.options
    stages: list[Stage] = []
    if "leaked_calls" in options["fix"] or "leaked_call" in options["reject"]:
        stages.append(LeakStage(brief, repairer, output))
    if options["reject"]:
        stages.append(RejectStage(options, answer, output))
    return stages

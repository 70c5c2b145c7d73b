"""The stages that an option puts at the end of the engine, one a file. Each works for every API alike."""

from typing import Protocol

from wholestream._engine.answer import Answer
from wholestream._engine.failure import Step
from wholestream._engine.output import Output
from wholestream._engine.sender import Sender
from wholestream._engine.stages.leaks import LeakStage
from wholestream._engine.stages.reject import RejectStage
from wholestream._model.events import Events, MoreText
from wholestream._model.options import Options


class Stage(Protocol):
    """Takes the events of each step, and gives those that can go on. It may hold some back, or end the stream."""

    def lets_by(self, more: MoreText) -> bool:
        """Take an event that can go straight on, as most can. If it says no, it has not changed, and gets a `push`."""

    def push(self, events: Events, *, is_whole: bool) -> Step:
        """With `is_whole`, the reply has ended well with these events, so nothing may be held any longer."""

    def release(self) -> Events:
        """The stream has failed: give up what is held, as it is."""


def stages_for(options: Options, sender: Sender, answer: Answer, output: Output) -> list[Stage]:
    stages: list[Stage] = []
    if "leaked_calls" in options["fix"] or "leaked_call" in options["reject"]:
        stages.append(LeakStage(options, sender, output))
    if options["reject"]:
        stages.append(RejectStage(options, sender, answer, output))
    return stages

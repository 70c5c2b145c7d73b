"""Notice when the answer begins. A model may stop without one, and an agent then stops too, with no error."""

from collections.abc import Callable

from wholestream._apis import APIS
from wholestream._apis.api import NoAnswer
from wholestream._engine.output import Output
from wholestream._engine.repairer import Repairer
from wholestream._model.events import Event
from wholestream._model.options import Options


class AnswerWatch:
    """Looks at each event that goes out, until one has more than white space and reasoning."""

    def __init__(
        self, options: Options, repairer: Repairer, output: Output, on_output: Callable[[], None] | None
    ) -> None:
        """`on_output` is called once, when anything of the reply begins, even reasoning."""
        self.has_begun = False
        self._rejected_kinds = options["reject"]
        self._on_output = on_output
        self._is_judged = False
        self._repairer = repairer
        self._output = output

    def look(self, start: int) -> None:
        """Look at the output's events from `start` on."""
        for event in self._output.events[start:]:
            if type(event) is not Event or event.kind != "event":
                continue
            text = APIS[event.api].answer_in(event.value)
            if not text:
                continue
            if self._on_output:
                self._on_output()
                self._on_output = None
            if text is NoAnswer.REASONING:
                continue
            if not text.isspace():
                self.has_begun = True
                return
            event.run = None  # or the fast path would take the first word past us

    def judge(self) -> None:
        """The reply has ended. Report it if it is empty."""
        if not self.has_begun:
            self.look(0)  # text that was held back may have gone out just now
        if self.has_begun or self._is_judged or not self._repairer.rules.owes_answer():
            return
        self._is_judged = True
        # A call that was announced and never came is reported already, and explains why there is no answer.
        if self._output.has_broken_call and "empty_reply" not in self._rejected_kinds:
            return
        self._output.note(("empty_reply", None))
        self._output.add(Event("filler", b""))

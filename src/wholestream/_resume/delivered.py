"""What the app has been given, and what a new attempt therefore owes."""

from collections.abc import Iterable

from wholestream._apis.resume_rules import Part
from wholestream._model.json import Json
from wholestream._model.limits import Budget, KeptText


class Mismatch(Exception):
    """An attempt has said something else than what was delivered."""


class Delivered:
    """The text of each channel that has gone out to the app."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._budget = Budget(limit)
        self._texts: dict[str, KeptText] = {}
        self._kinds: dict[str, str] = {}  # of each channel
        self._openings = 0
        self.is_empty = True
        self.identity: Json = {}
        self.text_events = 0  # on most servers, each holds one token
        self.ends_between_words = False  # the text that came next began with white space

    @property
    def is_known(self) -> bool:
        """False once it is too much to keep."""
        return not self._budget.is_spent

    def add(self, parts: list[Part]) -> None:
        for part in parts:
            if part.channel not in self._texts and self._budget.spend(len(part.channel) + 100):
                self._texts[part.channel] = KeptText(self._budget)
                self._kinds[part.channel] = part.kind
            if text := self._texts.get(part.channel):
                text.add(part.text)
            if part.kind == "opening":
                self._openings += 1
        if any(part.is_streamed for part in parts):
            self.text_events += 1
            self.ends_between_words = False

    def add_more(self, like: list[Part], text: str) -> None:
        """Add another text to the channels of some streamed parts that have been added before."""
        for part in like:
            if kept := self._texts.get(part.channel):
                kept.add(text)
        self.text_events += 1

    def texts(self) -> dict[str, str]:
        return {channel: text.get() or "" for channel, text in self._texts.items()}

    def only_answer(self) -> tuple[str, str] | None:
        """The channel and its text, if all that was delivered is one open run of the answer."""
        others = [channel for channel, kind in self._kinds.items() if kind != "opening"]
        if len(others) != 1 or self._kinds[others[0]] != "answer" or self._openings > 1:
            return None
        return others[0], self._texts[others[0]].get() or ""


class Debt:
    """What one attempt has yet to repeat before anything of it may go out."""

    def __init__(self, texts: dict[str, str], *, needs_space: bool = False) -> None:
        """With `needs_space`, its first new word must begin with white space, as it did in the attempt that was cut."""
        self._owed = {channel: text for channel, text in texts.items() if text}
        self._paid = dict.fromkeys(self._owed, 0)
        self._needs_space = needs_space
        self._gone_further: set[int] = set()  # the choices that have said something new

    @property
    def is_settled(self) -> bool:
        return not (self._owed or self._needs_space)

    def pay(self, parts: Iterable[Part]) -> list[Part]:
        """Take what an event repeats out of the event, and return what is new in it."""
        new = []
        for part in parts:
            rest = self._match(part)
            if rest != part.text:
                part.holder[part.key] = rest if part.is_streamed else None
            if rest:
                new.append(part._replace(text=rest))
        if new and self._needs_space:
            if new[0].kind != "answer" or not new[0].text[0].isspace():
                raise Mismatch
            self._needs_space = False
        self._gone_further.update(part.group for part in new)
        return new

    def _match(self, part: Part) -> str:
        if part.channel not in self._owed:
            return part.text
        owed = self._owed[part.channel]
        paid = self._paid[part.channel]
        repeated = part.text[: len(owed) - paid]
        # What is new would go out after what was delivered, so it must not have come before it.
        if part.group in self._gone_further or not owed.startswith(repeated, paid):
            raise Mismatch
        self._paid[part.channel] += len(repeated)
        if self._paid[part.channel] == len(owed):
            del self._owed[part.channel]
        return part.text[len(repeated) :]

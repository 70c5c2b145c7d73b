"""Put back the characters that a server wrote as U+FFFD, where a choice also carries its tokens."""

import codecs
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from wholestream._apis.channels import Channels
from wholestream._apis.edit import Edit, Slot
from wholestream._model.json import Json, is_index, obj, objects
from wholestream._text.carry import REPLACEMENT
from wholestream._text.evidence import Evidence
from wholestream._text.lag import Lag


class CharacterRecovery:
    """Weighs each choice's text against its tokens. It withholds a U+FFFD that the next token may explain."""

    def __init__(self, channels: Channels, token_bytes: Callable[[int], bytes] | None) -> None:
        self._channels = channels
        self._token_bytes = token_bytes
        # The choices whose tokens stop inside a character, each with the slots that its U+FFFD was taken from.
        self.waiting: dict[int, tuple[Evidence, list[Slot]]] = {}
        self._lags: defaultdict[int, Lag] = defaultdict(Lag)

    def applies_to(self, choice: Json, index: int) -> bool:
        return bool(choice.get("logprobs") or choice.get("token_ids") or index in self.waiting)

    def lets_by(self, index: int, text: str, tokens: list[bytes]) -> bool:
        """Take a text without U+FFFD, if its tokens leave no character open. Then there is nothing to weigh."""
        data = b"".join(tokens)
        _, decoded_bytes = codecs.utf_8_decode(data, "replace", False)
        if decoded_bytes < len(data):
            return False
        self._lags[index].explains(text, tokens)
        return True

    def recover(self, edit: Edit, choice: Json, index: int, slots: list[Slot], *, last: bool) -> None:
        """Mend the text in a choice's slots. `last` says that the choice ends here, so nothing more can be withheld."""
        tokens = self._tokens(choice)
        if not tokens and index not in self.waiting:
            return
        evidence, earlier_slots = self.waiting.pop(index, (Evidence(), []))
        text = _text_to_weigh(slots)
        is_in_doubt = earlier_slots or evidence.pending or REPLACEMENT in text
        if not is_in_doubt and self.lets_by(index, text, tokens):
            return
        targets = [slot for slot in slots if slot.holder[slot.key] == text]  # several, if reasoning has two names

        # `earlier` is what takes the place of the U+FFFD that was withheld from an earlier chunk.
        if self._lags[index].explains(text, tokens):  # the text belongs to earlier tokens, so these cannot judge it
            earlier = evidence.weigh("", tokens).earlier
        else:
            earlier, text, recovered = evidence.weigh(text, tokens)
            if recovered:
                mended = targets[0] if targets else earlier_slots[0]
                edit.note("recovered_character", mended.name)
        if last and targets:
            text += evidence.give_up()
        elif last:
            earlier += evidence.give_up()

        if earlier:
            for slot in earlier_slots:
                self._channels.release(edit, slot, earlier)
        for slot in targets:
            edit.set(slot.holder, slot.key, text)
        if evidence.pending:
            if targets:
                earlier_slots = [slot._replace(holder={}) for slot in targets]  # without the event, which may be large
            self.waiting[index] = (evidence, earlier_slots)

    def release_all(self, edit: Edit) -> None:
        """Give up waiting, and send each withheld U+FFFD as it came."""
        while self.waiting:
            _, (evidence, slots) = self.waiting.popitem()
            for slot in slots:
                self._channels.release(edit, slot, evidence.withheld)

    def _tokens(self, choice: Json) -> list[bytes]:
        """The bytes of a choice's tokens, or none if any is unknown."""
        ids = choice.get("token_ids")
        if self._token_bytes and isinstance(ids, list) and ids and all(map(is_index, ids)):
            with suppress(LookupError, ValueError):
                return [self._token_bytes(token) or b"" for token in ids]
        logprobs = obj(choice.get("logprobs"))
        entries = objects(logprobs.get("content") or logprobs.get("refusal"))
        listed = [entry.get("bytes") for entry in entries]
        with suppress(TypeError, ValueError):
            # Without `iter`, a number would be taken for that many zero bytes.
            return [bytes(iter(token)) for token in listed]  # type: ignore[arg-type]
        return []


def _text_to_weigh(slots: list[Slot]) -> str:
    """The first text that has a U+FFFD, or else the first text."""
    texts: list[str] = [slot.holder[slot.key] for slot in slots]
    for text in texts:
        if REPLACEMENT in text:
            return text
    return texts[0] if texts else ""

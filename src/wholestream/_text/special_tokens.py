"""Drop a stop token that leaks at the end of a reply. One that more text follows stays."""

import re

from wholestream._text.carry import Note

STOP_TOKENS = (
    "<|im_end|>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end|>",
    "<|return|>",
    "<|END_OF_TURN_TOKEN|>",
    "<｜end▁of▁sentence｜>",
    "<end_of_turn>",
    "<eos>",
    "</s>",
)

_TOKEN = re.compile("|".join(map(re.escape, STOP_TOKENS)))
_PREFIX = "|".join(sorted({re.escape(token[:end]) for token in STOP_TOKENS for end in range(1, len(token))}))
_RUN = rf"(?:(?:{_TOKEN.pattern})\s{{0,4}})"  # the counts bound what is held
_AMBIGUOUS = re.compile(rf"(?=<){_RUN}{{0,8}}(?:{_PREFIX})?\Z")
_LEAKED = re.compile(rf"{_RUN}{{1,8}}\Z")


class SpecialTokens:
    """Holds back what may be a stop token until more text, or the end, decides."""

    def __init__(self, note: Note) -> None:
        self._note = note
        self.held = ""

    def push(self, text: str, *, last: bool) -> str:
        text = self.held + text
        found = (_LEAKED if last else _AMBIGUOUS).search(text)
        self.held = found[0] if found and not last else ""
        if found and last:
            self._note("special_tokens")
            return text[: found.start()] + _TOKEN.sub("", found[0])
        return text.removesuffix(self.held)

"""Where a text can be continued without landing inside a token."""

import re

LONGEST_WORD = 64  # characters

# Scripts that are written without spaces: Han, kana and their punctuation. Korean has spaces, so it is not here.
_UNSPACED = re.compile("[\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")


def ends_word(text: str) -> bool:
    return text[-1].isspace() or bool(_UNSPACED.match(text[-1]))


def seam_in(text: str, *, ends_between_words: bool) -> int:
    """How much of a delivered text can be prefilled. A tokenizer joins white space to the word after it."""
    if not (ends_between_words or ends_word(text)):
        text = text.removesuffix(text.rsplit(maxsplit=1)[-1])
    return len(text.rstrip())

"""What a streamed and an unstreamed reply to one prompt show together."""

from collections.abc import Iterator

from wholestream._model.reply import Reply
from wholestream._text.carry import REPLACEMENT
from wholestream._text.special_tokens import STOP_TOKENS


def faults_between(streamed: Reply, whole: Reply) -> Iterator[str]:
    for ours, theirs in zip(texts_of(streamed), texts_of(whole), strict=True):
        if (REPLACEMENT in ours) != (REPLACEMENT in theirs):
            yield "replacement_in_one_mode"
        elif REPLACEMENT in ours:
            yield "server_replacement"
        if ours.endswith(STOP_TOKENS) or theirs.endswith(STOP_TOKENS):
            yield "special_tokens"
        if "".join(ours.split()) == "".join(theirs.split()):
            if len(ours.split()) < len(theirs.split()):
                yield "stripped_whitespace"
        elif theirs.startswith(ours) and _stopped_at_same_limit(streamed, whole):
            yield "dropped_text"


def texts_of(reply: Reply) -> list[str]:
    """Servers trim the two modes differently, and a token limit may fall inside a character. Neither is a fault."""
    cut = REPLACEMENT if reply.finish_reason == "length" else ""
    return [text.strip().rstrip(cut).strip() for text in (reply.reasoning, reply.text)]


def _stopped_at_same_limit(streamed: Reply, whole: Reply) -> bool:
    """Text that only moved between the reasoning and the answer is not missing."""
    differ = (streamed.reasoning + streamed.text).strip() != (whole.reasoning + whole.text).strip()
    return streamed.finish_reason == whole.finish_reason == "length" and differ

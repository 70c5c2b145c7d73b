"""What a streamed and an unstreamed reply to one prompt show together."""

from collections.abc import Iterator

from wholestream._model.reply import Reply
from wholestream._text.carry import REPLACEMENT
from wholestream._text.special_tokens import STOP_TOKENS


def faults_between(streamed: Reply, whole: Reply, *, is_greedy: bool) -> Iterator[str]:
    """The kinds of fault that the two replies show. `is_greedy` says that they were asked for at temperature 0."""
    for streamed_text, whole_text in zip(texts_of(streamed), texts_of(whole), strict=True):
        if REPLACEMENT in streamed_text and REPLACEMENT in whole_text:
            yield "server_replacement"
        elif REPLACEMENT in streamed_text or REPLACEMENT in whole_text:
            yield "replacement_in_one_mode"

        if streamed_text.endswith(STOP_TOKENS) or whole_text.endswith(STOP_TOKENS):
            yield "special_tokens"

        streamed_words = streamed_text.split()
        whole_words = whole_text.split()
        if "".join(streamed_words) == "".join(whole_words):
            if len(streamed_words) < len(whole_words):
                yield "stripped_whitespace"
        # Two sampled replies may well stop at different places.
        elif is_greedy and whole_text.startswith(streamed_text) and _differ_at_token_limit(streamed, whole):
            yield "dropped_text"


def texts_of(reply: Reply) -> list[str]:
    """A reply's reasoning and answer, without what may differ at their ends on a healthy server.

    Servers trim the two modes differently, and a token limit may fall inside a character.
    """
    texts = [reply.reasoning.strip(), reply.text.strip()]
    if reply.finish_reason == "length":
        return [text.rstrip(REPLACEMENT).strip() for text in texts]
    return texts


def _differ_at_token_limit(streamed: Reply, whole: Reply) -> bool:
    """Whether both replies were cut by the token limit, and yet do not hold the same text."""
    if streamed.finish_reason != "length" or whole.finish_reason != "length":
        return False
    # Text that only moved between the reasoning and the answer is not missing.
    return (streamed.reasoning + streamed.text).strip() != (whole.reasoning + whole.text).strip()

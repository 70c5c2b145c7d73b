"""Build the request that asks a server to continue the delivered text, if that is safe."""

from collections.abc import Generator
from typing import Any

from wholestream._apis.resume_rules import PrefillRules
from wholestream._delivery.commands import Command, Send
from wholestream._resume.delivered import Debt, Delivered
from wholestream._resume.memory import Support
from wholestream._resume.probe import TOKEN_LIMITS, Prober
from wholestream._resume.request import Resendable
from wholestream._resume.splicer import Seam
from wholestream._resume.word_boundaries import seam_in


class Prefill:
    """For one stream, whose request allows it."""

    def __init__(self, request: Resendable, prefill_rules: PrefillRules) -> None:
        self._request = request
        self._prefill_rules = prefill_rules
        self._prompt_tokens: int | None = None  # of the app's own request

    def plan(self, delivered: Delivered) -> Generator[Command, Any, tuple[Send, Seam] | None]:
        """`None` means that this reply cannot be continued. It raises `Refused`."""
        text = text_to_prefill(delivered)
        answer = delivered.only_answer()
        if not (text and answer):
            return None
        prober = Prober(self._request, self._prefill_rules)
        support = yield from prober.support()
        if not support:
            return None

        channel, whole = answer
        body = dict(self._request.body)
        request = self._prefill_rules.continuing(body, text) | support.form
        if not self._prompt_tokens:
            self._prompt_tokens, _ = yield from prober.count(body)
        longer, _ = yield from prober.count(request)
        tokens = longer - self._prompt_tokens if longer and self._prompt_tokens else 0
        events = delivered.text_events - (len(whole) - len(text))
        if not (yield from self._is_all_there(tokens, text, events, prober, support)):
            return None
        limits = {name: body[name] - tokens for name in TOKEN_LIMITS if type(body.get(name)) is int and body[name] > 0}
        if any(left <= 0 for left in limits.values()):  # only the server can say that the limit has ended the reply
            return None
        owed = delivered.texts() | {channel: whole if support.echoes else whole[len(text) :]}
        debt = Debt(owed, needs_space=delivered.ends_between_words and text == whole)
        return Send(request | limits), Seam(delivered, debt, holds_words=True, prefilled_tokens=tokens)

    def _is_all_there(
        self, tokens: int, text: str, events: int, prober: Prober, support: Support
    ) -> Generator[Command, Any, bool]:
        """Whether the prompt has grown by the text's tokens, and has lost nothing to make room for them.

        Where both do not fit its context, Ollama drops the user's message, and continues the text without it.
        """
        if not len(text.split()) <= tokens <= len(text.encode()) + 1:
            return False
        if tokens >= events:
            return True
        # Either tokens are missing, or a gateway has cut each into several events. The text's own count tells.
        alone, _ = yield from prober.count(self._prefill_rules.continuing(prober.bare, text) | support.form)
        return alone is not None and abs(alone - support.bare_tokens - tokens) <= 1


def text_to_prefill(delivered: Delivered) -> str:
    """It is empty unless all that was delivered is one run of the answer, with a whole word in it."""
    _, text = delivered.only_answer() or ("", "")
    if not text:
        return ""
    return text[: seam_in(text, ends_between_words=delivered.ends_between_words)]

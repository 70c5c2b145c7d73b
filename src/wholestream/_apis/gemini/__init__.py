"""Google's own API for Gemini, on Vertex AI too."""

from wholestream._apis.api import Api, Route
from wholestream._apis.gemini import events, native
from wholestream._apis.gemini.repair import GeminiRules
from wholestream._apis.gemini.resume import GeminiResumeRules
from wholestream._apis.gemini.translate import GeminiTranslator
from wholestream._apis.quirks import GOOGLE

GEMINI = Api(
    name="gemini",
    routes=(
        Route("(?:/models/([^/:]+))?:streamGenerateContent", fields=("contents",), streams="always"),
        Route("(?:/models/([^/:]+))?:generateContent", fields=("contents",)),
    ),
    ending="a finishReason",
    recognises=events.recognises,
    is_event=events.is_event,
    is_idle=events.is_idle,
    answer_in=events.answer_in,
    is_reply=events.recognises,
    reply_to_events=lambda reply: [reply],
    quirks=GOOGLE,
    rules=GeminiRules,
    translator=GeminiTranslator,
    reply_of=native.reply_of,
    history_of=native.history_of,
    resume_rules=GeminiResumeRules(),
)

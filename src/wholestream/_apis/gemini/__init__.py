"""Google's own API for Gemini, on Vertex AI too."""

from wholestream._apis.api import Api, Route
from wholestream._apis.gemini import candidates, native
from wholestream._apis.gemini.repair import GeminiRules
from wholestream._apis.gemini.resume_rules import GeminiResumeRules
from wholestream._apis.gemini.translate import GeminiTranslator
from wholestream._apis.quirks import GOOGLE

GEMINI = Api(
    name="gemini",
    routes=(
        Route("(?:/models/([^/:]+))?:streamGenerateContent", fields=("contents",), streams="always"),
        Route("(?:/models/([^/:]+))?:generateContent", fields=("contents",)),
    ),
    ending="a finishReason",
    recognises=candidates.recognises,
    is_event=candidates.is_event,
    is_idle=candidates.is_idle,
    answer_in=candidates.answer_in,
    is_reply=candidates.recognises,
    reply_to_events=lambda reply: [reply],
    quirks=GOOGLE,
    rules=GeminiRules,
    translator=GeminiTranslator,
    reply_of=native.reply_of,
    history_of=native.history_of,
    resume_rules=GeminiResumeRules(),
)

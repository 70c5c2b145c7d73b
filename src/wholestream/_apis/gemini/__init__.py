"""Google's own API for Gemini, on Vertex AI too."""

from wholestream._apis.api import Api
from wholestream._apis.gemini import events, native
from wholestream._apis.gemini.repair import GeminiRules
from wholestream._apis.gemini.resume import GeminiResuming
from wholestream._apis.gemini.sdk import GoogleSdk, error_event
from wholestream._apis.gemini.translate import GeminiTranslator
from wholestream._model.transcript import NativeForm

GEMINI = Api(
    name="gemini",
    paths=(":streamGenerateContent", ":generateContent"),
    request_fields=("contents",),
    ending="a finishReason",
    ends_with_done=False,
    sdk=GoogleSdk(),
    recognises=events.recognises,
    is_event=events.is_event,
    is_idle=events.is_idle,
    is_reply=events.recognises,
    reply_to_events=lambda reply: [reply],
    event_name=lambda event: b"",
    rules=GeminiRules,
    translator=GeminiTranslator,
    native=NativeForm(native.reply_of, native.history_of),
    resuming=GeminiResuming(),
    streaming_paths=(":streamGenerateContent",),
    error_event=error_event,
)

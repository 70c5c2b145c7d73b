"""OpenAI's legacy completions API."""

from wholestream._apis.api import Api
from wholestream._apis.choices import events as chunks
from wholestream._apis.completions import events, native
from wholestream._apis.completions.repair import CompletionsRules
from wholestream._apis.completions.resume import CompletionsPrefilling, CompletionsResuming
from wholestream._apis.completions.translate import translator
from wholestream._apis.sdks import OpenAiSdk
from wholestream._model.transcript import NativeForm

COMPLETIONS = Api(
    name="completions",
    paths=("/completions",),
    request_fields=("model",),
    ending=chunks.ENDING,
    ends_with_done=True,
    sdk=OpenAiSdk(),
    recognises=events.recognises,
    is_event=chunks.is_event,
    is_idle=chunks.is_idle,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    event_name=chunks.event_name,
    rules=CompletionsRules,
    translator=translator,
    native=NativeForm(native.reply_of, None),
    resuming=CompletionsResuming(),
    prefilling=CompletionsPrefilling(),
)

"""OpenAI's chat completions API."""

from wholestream._apis.api import Api
from wholestream._apis.chat import events, native
from wholestream._apis.chat.repair import ChatRules
from wholestream._apis.chat.resume import ChatPrefilling, ChatResuming
from wholestream._apis.chat.translate import translator
from wholestream._apis.choices import events as chunks
from wholestream._apis.sdks import OpenAiSdk
from wholestream._model.transcript import NativeForm

CHAT = Api(
    name="chat",
    paths=("/chat/completions",),
    request_fields=("messages",),
    ending=chunks.ENDING,
    ends_with_done=True,
    sdk=OpenAiSdk(),
    recognises=events.recognises,
    is_event=chunks.is_event,
    is_idle=chunks.is_idle,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    event_name=chunks.event_name,
    rules=ChatRules,
    translator=translator,
    native=NativeForm(native.reply_of, None),
    resuming=ChatResuming(),
    prefilling=ChatPrefilling(),
)

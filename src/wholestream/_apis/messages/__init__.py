"""Anthropic's Messages API."""

from wholestream._apis.api import Api
from wholestream._apis.messages import events, native
from wholestream._apis.messages.repair import MessagesRules
from wholestream._apis.messages.resume import MessagesPrefilling, MessagesResuming
from wholestream._apis.messages.translate import MessagesTranslator
from wholestream._apis.sdks import AnthropicSdk
from wholestream._model.transcript import NativeForm

MESSAGES = Api(
    name="messages",
    paths=("/messages", ":streamRawPredict", ":rawPredict"),
    request_fields=("messages", "max_tokens"),
    ending="message_stop or a stop reason",
    ends_with_done=False,
    sdk=AnthropicSdk(),
    recognises=events.recognises,
    is_event=events.is_event,
    is_idle=events.is_idle,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    event_name=events.event_name,
    rules=MessagesRules,
    translator=MessagesTranslator,
    native=NativeForm(native.reply_of, native.history_of),
    resuming=MessagesResuming(),
    prefilling=MessagesPrefilling(),
)

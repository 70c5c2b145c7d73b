"""OpenAI's Responses API."""

from wholestream._apis.api import Api
from wholestream._apis.responses import events, native
from wholestream._apis.responses.repair import ResponsesRules
from wholestream._apis.responses.resume import ResponsesResuming
from wholestream._apis.responses.translate import ResponsesTranslator
from wholestream._apis.sdks import OpenAiResponsesSdk
from wholestream._model.transcript import NativeForm

RESPONSES = Api(
    name="responses",
    paths=("/responses",),
    request_fields=("input",),
    ending="response.completed or response.incomplete",
    ends_with_done=False,
    sdk=OpenAiResponsesSdk(),
    recognises=events.recognises,
    is_event=events.is_event,
    is_idle=events.is_idle,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    event_name=events.event_name,
    rules=ResponsesRules,
    translator=ResponsesTranslator,
    native=NativeForm(native.reply_of, native.history_of),
    resuming=ResponsesResuming(),
)

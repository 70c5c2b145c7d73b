"""OpenAI's Responses API."""

from wholestream._apis.api import Api, Route, Shape
from wholestream._apis.readers import OPENAI_RESPONSES
from wholestream._apis.responses import events, native
from wholestream._apis.responses.repair import ResponsesRules
from wholestream._apis.responses.resume import ResponsesResuming
from wholestream._apis.responses.translate import ResponsesTranslator
from wholestream._model.transcript import NativeForm

RESPONSES = Api(
    name="responses",
    routes=(Route("/responses", fields=("model", "input")),),
    shape=Shape(
        ending="response.completed or response.incomplete",
        recognises=events.recognises,
        is_event=events.is_event,
        is_idle=events.is_idle,
        answer_in=events.answer_in,
        is_reply=events.is_reply,
        reply_to_events=events.reply_to_events,
        event_name=events.event_name,
    ),
    reader=OPENAI_RESPONSES,
    rules=ResponsesRules,
    translator=ResponsesTranslator,
    native=NativeForm(native.reply_of, native.history_of, native.call_of, native.final_answer_of),
    resuming=ResponsesResuming(),
)

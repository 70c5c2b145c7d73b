"""OpenAI's Responses API."""

from wholestream._apis.api import Api, Route
from wholestream._apis.quirks import OPENAI_RESPONSES
from wholestream._apis.responses import events, native
from wholestream._apis.responses.repair import ResponsesRules
from wholestream._apis.responses.resume_rules import ResponsesResumeRules
from wholestream._apis.responses.translate import ResponsesTranslator

RESPONSES = Api(
    name="responses",
    routes=(Route("/responses", fields=("model", "input")),),
    ending="response.completed or response.incomplete",
    recognises=events.recognises,
    is_event=events.is_event,
    is_idle=events.is_idle,
    answer_in=events.answer_in,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    event_name=events.event_name,
    quirks=OPENAI_RESPONSES,
    rules=ResponsesRules,
    translator=ResponsesTranslator,
    reply_of=native.reply_of,
    history_of=native.history_of,
    call_of=native.call_of,
    final_answer_of=native.final_answer_of,
    resume_rules=ResponsesResumeRules(),
)

"""Anthropic's Messages API."""

from wholestream._apis.api import Api, Route
from wholestream._apis.messages import events, native
from wholestream._apis.messages.call_writer import MessagesCallWriter
from wholestream._apis.messages.repair import MessagesRules
from wholestream._apis.messages.resume_rules import MessagesPrefillRules, MessagesResumeRules
from wholestream._apis.messages.translate import MessagesTranslator
from wholestream._apis.quirks import ANTHROPIC
from wholestream._wires.amazon import CHUNKS

MESSAGES = Api(
    name="messages",
    routes=(
        Route("/messages", fields=("messages", "max_tokens")),
        Route("(?:/models/([^/:]+))?:(?:streamRawPredict|rawPredict)", fields=("messages", "max_tokens")),  # Vertex AI
        Route(
            "/model/(.+)/invoke-with-response-stream",
            fields=("anthropic_version",),
            wire=CHUNKS,
            streams="always",
            is_shared=True,
        ),
        Route("/model/(.+)/invoke", fields=("anthropic_version",), streams="never", is_shared=True),
    ),
    ending="message_stop or a stop reason",
    recognises=events.recognises,
    is_event=events.is_event,
    is_idle=events.is_idle,
    answer_in=events.answer_in,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    event_name=events.event_name,
    only_ends=events.only_ends,
    quirks=ANTHROPIC,
    rules=MessagesRules,
    translator=MessagesTranslator,
    reply_of=native.reply_of,
    history_of=native.history_of,
    call_of=native.call_of,
    resume_rules=MessagesResumeRules(),
    prefill_rules=MessagesPrefillRules(),
    call_writer=MessagesCallWriter(),
)

"""Cohere's chat API, version 2."""

from wholestream._apis.api import Route
from wholestream._apis.cohere import events, native
from wholestream._apis.described import Description, api_from
from wholestream._apis.quirks import COHERE_SDK

COHERE = api_from(
    Description(events.contents_of, events.texts_of_reply, token_keys=("input_tokens", "output_tokens")),
    name="cohere",
    routes=(Route("/v2/chat", fields=("model", "messages"), is_shared=True),),
    ending="message-end",
    recognises=events.recognises,
    is_event=events.is_event,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    event_name=events.event_name,
    quirks=COHERE_SDK,
    reply_of=native.reply_of,
    history_of=native.history_of,
    call_of=native.call_of,
)

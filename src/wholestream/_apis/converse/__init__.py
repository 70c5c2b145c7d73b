"""Amazon Bedrock's Converse API. Nova's models send the same events behind `invoke-with-response-stream`."""

from wholestream._apis.api import Route
from wholestream._apis.converse import events, native
from wholestream._apis.described import Description, api_from
from wholestream._apis.quirks import BEDROCK
from wholestream._wires.amazon import CHUNKS, NAMED

CONVERSE = api_from(
    Description(
        events.contents_of,
        events.texts_of_reply,
        token_keys=("inputTokens", "outputTokens"),
        settings_key="inferenceConfig",
        runs_tools=events.runs_tools,
    ),
    name="converse",
    routes=(
        Route("/model/(.+)/converse-stream", fields=("messages",), wire=NAMED, streams="always"),
        Route("/model/(.+)/invoke-with-response-stream", fields=(), wire=CHUNKS, streams="always", is_shared=True),
        Route("/model/(.+)/converse", fields=("messages",), wire=NAMED, streams="never"),
    ),
    ending="messageStop",
    recognises=events.recognises,
    is_event=events.is_event,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    quirks=BEDROCK,
    reply_of=native.reply_of,
    history_of=native.history_of,
    call_of=native.call_of,
    as_sent=native.with_bytes,
)

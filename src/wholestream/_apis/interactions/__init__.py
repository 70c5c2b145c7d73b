"""Google's Interactions API for Gemini."""

from wholestream._apis.api import Route
from wholestream._apis.described import Description, api_from
from wholestream._apis.interactions import events, native
from wholestream._apis.quirks import GOOGLE_INTERACTIONS

INTERACTIONS = api_from(
    Description(
        events.contents_of,
        events.texts_of_reply,
        token_keys=("total_input_tokens", "total_output_tokens"),
        settings_key="generation_config",
        runs_tools=events.runs_tools,
    ),
    name="interactions",
    routes=(
        Route("/interactions", fields=("agent", "input"), is_shared=True),  # old SDKs get other events
        Route("/interactions", fields=("model", "input"), is_shared=True),
    ),
    ending="interaction.completed",
    recognises=events.recognises,
    is_event=events.is_event,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    event_name=events.event_name,
    quirks=GOOGLE_INTERACTIONS,
    reply_of=native.reply_of,
    history_of=native.history_of,
    call_of=native.call_of,
)

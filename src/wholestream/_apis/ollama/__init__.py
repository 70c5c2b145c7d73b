"""Ollama's own API: `/api/chat` and `/api/generate`."""

from wholestream._apis.api import Route
from wholestream._apis.described import Description, api_from
from wholestream._apis.ollama import events, native
from wholestream._apis.ollama.call_writer import OllamaCallWriter
from wholestream._apis.quirks import OLLAMA_SDK
from wholestream._wires.lines import LINES

OLLAMA = api_from(
    Description(events.contents_of, events.texts_in, ("prompt_eval_count", "eval_count"), settings_key="options"),
    name="ollama",
    routes=(
        Route("/api/chat", fields=("model", "messages"), wire=LINES, streams="by default"),
        Route("/api/generate", fields=("model", "prompt"), wire=LINES, streams="by default"),
    ),
    ending='"done": true',
    recognises=events.recognises,
    is_event=events.is_event,
    is_error=events.is_error,
    is_reply=events.is_reply,
    reply_to_events=lambda reply: [reply],
    quirks=OLLAMA_SDK,
    reply_of=native.reply_of,
    history_of=native.history_of,
    call_writer=OllamaCallWriter(),
)

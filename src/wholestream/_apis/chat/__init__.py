"""OpenAI's chat completions API."""

from wholestream._apis.api import Api, Route
from wholestream._apis.chat import events, native
from wholestream._apis.chat.call_writer import ChatCallWriter
from wholestream._apis.chat.repair import ChatRules
from wholestream._apis.chat.resume import ChatPrefillRules, ChatResumeRules
from wholestream._apis.chat.translate import translator
from wholestream._apis.choices import events as chunks
from wholestream._apis.quirks import OPENAI

CHAT = Api(
    name="chat",
    routes=(
        Route("/chat/completions", fields=("messages",)),
        Route("/agents/completions", fields=("agent_id", "messages")),  # Mistral's two other routes send chat's chunks
        Route("/fim/completions", fields=("model", "prompt")),
        Route(r"/serving-endpoints/([^/]+)/invocations|/invocations", ("messages",), is_shared=True),  # Databricks
        Route(r"/(?:ai/run|workers-ai)/(@.+)|/ai/run(?:/.+)?", ("messages",), is_shared=True),  # Cloudflare
        Route("(?::streamRawPredict|:rawPredict)", fields=("model", "messages")),  # Mistral's models on Vertex AI
    ),
    ending=chunks.ENDING,
    recognises=events.recognises,
    is_event=chunks.is_event,
    is_idle=chunks.is_idle,
    answer_in=events.answer_in,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    ends_with_done=True,
    quirks=OPENAI,
    rules=ChatRules,
    translator=translator,
    reply_of=native.reply_of,
    call_of=native.call_of,
    resume_rules=ChatResumeRules(),
    prefill_rules=ChatPrefillRules(),
    call_writer=ChatCallWriter(),
)

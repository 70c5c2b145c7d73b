"""OpenAI's chat completions API.

`repair` takes each chunk through the rules, and `translate` turns a repaired one into deltas. Both read a chunk with
`chunks` and `slots`. What is outside a choice is in the package `choices`, which chat shares with completions.
"""

from wholestream._apis.api import Api, Route
from wholestream._apis.chat import chunks, native
from wholestream._apis.chat.call_writer import ChatCallWriter
from wholestream._apis.chat.repair import ChatRules
from wholestream._apis.chat.resume_rules import RESUME_RULES, ChatPrefillRules
from wholestream._apis.chat.translate import translator
from wholestream._apis.choices.chunks import ENDING, is_event, is_idle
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
    ending=ENDING,
    recognises=chunks.recognises,
    is_event=is_event,
    is_idle=is_idle,
    answer_in=chunks.answer_in,
    is_reply=chunks.is_reply,
    reply_to_events=chunks.reply_to_events,
    ends_with_done=True,
    quirks=OPENAI,
    rules=ChatRules,
    translator=translator,
    reply_of=native.reply_of,
    call_of=native.call_of,
    resume_rules=RESUME_RULES,
    prefill_rules=ChatPrefillRules(),
    call_writer=ChatCallWriter(),
)

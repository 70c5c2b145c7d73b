"""OpenAI's legacy completions API."""

from wholestream._apis.api import Api, Route
from wholestream._apis.choices import events as chunks
from wholestream._apis.completions import events, native
from wholestream._apis.completions.repair import CompletionsRules
from wholestream._apis.completions.resume import CompletionsPrefillRules, CompletionsResumeRules
from wholestream._apis.completions.translate import translator
from wholestream._apis.quirks import OPENAI

COMPLETIONS = Api(
    name="completions",
    # llama.cpp has a form of its own at this path.
    routes=(Route("(?<!/chat)(?<!/agents)(?<!/fim)/completions", fields=("model", "prompt"), is_shared=True),),
    ending=chunks.ENDING,
    recognises=events.recognises,
    is_event=chunks.is_event,
    is_idle=chunks.is_idle,
    answer_in=events.answer_in,
    is_reply=events.is_reply,
    reply_to_events=events.reply_to_events,
    ends_with_done=True,
    quirks=OPENAI,
    rules=CompletionsRules,
    translator=translator,
    reply_of=native.reply_of,
    resume_rules=CompletionsResumeRules(),
    prefill_rules=CompletionsPrefillRules(),
)

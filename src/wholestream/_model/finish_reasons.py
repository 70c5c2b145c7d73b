"""What each finish reason means. This is the only list of them, for every API.

A router passes on the word of the provider behind it, so any of these can come in any API, in either letter case.
"""

_SPELLINGS = {
    "stop": (
        "end_turn",  # Anthropic, Bedrock
        "stop_sequence",  # Anthropic, Bedrock, Cohere
        "eos",  # Together
        "eos_token",  # Hugging Face
        "complete",  # Cohere
        "completed",  # Interactions
    ),
    "tool_calls": (
        "function_call",  # OpenAI, before there were tools
        "tool_use",  # Anthropic, Bedrock
        "tool_call",  # Cohere
        "requires_action",  # Interactions
    ),
    "length": (
        "max_tokens",  # Anthropic, Bedrock, Cohere, Gemini
        "max_output_tokens",  # Responses
        "model_length",  # Mistral
        "model_context_window_exceeded",  # Anthropic, Bedrock
        "incomplete",  # Interactions
        "budget_exceeded",  # Interactions
    ),
    "content_filter": (
        "refusal",  # Anthropic
        "guardrail_intervened",  # Bedrock
        "content_filtered",  # Bedrock
        # The rest are Gemini's.
        "safety",
        "recitation",
        "blocklist",
        "prohibited_content",
        "spii",
        "model_armor",
        "image_safety",
        "image_prohibited_content",
        "image_recitation",
    ),
}
_COMMON_WORDS = {spelling: word for word, others in _SPELLINGS.items() for spelling in (word, *others)}

# With these a server says that it gave up. vLLM says `abort` when it shuts down, and the last is DeepSeek's.
FAILURES = ("error", "abort", "aborted", "network_error", "insufficient_system_resource")

_INTERRUPTIONS = ("cancelled", "server_timeout")  # Responses and Interactions
_FAILED_CALLS = ("malformed_function_call", "unexpected_tool_call", "malformed_tool_use")  # Gemini and Bedrock
_CONTINUATIONS = ("continuation", "requires_continuation")  # Gemini and Interactions
_NO_ANSWER_WANTED = ("load", "unload", "cancelled")  # Ollama gives the first two to a request without a prompt


def in_common_words(reason: str) -> str:
    """`stop`, `tool_calls`, `length` or `content_filter`. A reason that means none of these is returned as it is."""
    return _COMMON_WORDS.get(reason.lower(), reason)


def is_normal(reason: str) -> bool:
    """Whether the model chose to stop."""
    return in_common_words(reason) in ("stop", "tool_calls")


def is_limit_or_filter(reason: str) -> bool:
    """Whether a rule of the server's stopped the model. The same request would meet the same rule again."""
    return in_common_words(reason) in ("length", "content_filter")


def is_early(reason: str) -> bool:
    """Whether something stopped the model before it had finished."""
    return is_limit_or_filter(reason) or reason in FAILURES or reason in _INTERRUPTIONS


def is_failed_call(reason: str) -> bool:
    """Whether the server has thrown away a call that the model got wrong."""
    return reason.lower() in _FAILED_CALLS


def is_continued(reason: str) -> bool:
    """Whether google-genai will get the rest of the reply with another request."""
    return reason.lower() in _CONTINUATIONS


def excuses_empty_reply(reason: str) -> bool:
    return is_limit_or_filter(reason) or is_continued(reason) or reason in _NO_ANSWER_WANTED

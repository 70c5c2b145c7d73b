"""What each fault means, and what to do next."""

_WRAP = "wholestream.wrap() repairs this."
_REPORT = "Send the capture to the server's maintainers."

ADVICE = {
    "split_character": f"A character is spread over events. {_WRAP}",
    "invalid_bytes": f"The bytes make no character. wholestream.wrap() puts U+FFFD there and keeps the rest. {_REPORT}",
    "lone_surrogate": f"Half of a UTF-16 pair has no partner. wholestream.wrap() puts U+FFFD there. {_REPORT}",
    "server_replacement": "The server wrote U+FFFD. Ask for logprobs or token ids, and wholestream may recover the "
    f"character. {_REPORT}",
    "recovered_character": f"The server wrote U+FFFD, but the token bytes explain it. {_WRAP} Keep asking for them.",
    "framing": f"The event is framed in a way that the SDK misreads. {_WRAP}",
    "body_mode": f"The body is not in the form that was asked for. {_WRAP}",
    "missing_field": f"A field that the SDK needs is missing or wrong. {_WRAP}",
    "structure": f"An event or a field is missing, repeated or out of order, and the SDK misreads that. {_WRAP}",
    "chunk_shape": f"The chunks are legal, but the SDK's .stream() helper misreads them. {_WRAP}",
    "missing_text": f"Only a closing event holds this text, so a loop over the deltas misses it. {_WRAP}",
    "missing_usage": "The request asked for usage, and the connection was lost before it came. The reply is whole.",
    "text_mismatch": f"The deltas differ from the text in their closing event, so one of them is wrong. {_REPORT}",
    "broken_call": "A tool call is missing, has no name or no id of its own, or has arguments that are no JSON object. "
    'If they came twice, or the id is at fault, pass fix=["tool_calls"] to wholestream.wrap().',
    "leaked_call": "The model has written a tool call as text. Give the server a parser for this model: "
    "--enable-auto-tool-choice and --tool-call-parser in vLLM, --tool-call-parser in SGLang, --jinja in llama.cpp. "
    'Or pass fix=["leaked_calls"] to wholestream.wrap(), which has the tools of the request to judge it by.',
    "empty_reply": "The model stopped normally without an answer, which it may mean. "
    'To ask again, pass reject=["empty_reply"] and resume to wrap().',
    "rejected": "A relay that uses wholestream has rejected the reply.",
    "tool_calls": "A call's arguments are repeated or empty, or it has no id of its own. "
    'Pass fix=["tool_calls"] to wrap().',
    "line_separators": 'A raw U+2028, U+2029 or U+0085 breaks some readers. Pass fix=["line_separators"] to wrap().',
    "heartbeat": f"A heartbeat crashes the SDK or the loop over it. {_WRAP}",
    "byte_tokens": 'The text holds the names of byte tokens. Pass fix=["byte_tokens"] to wholestream.wrap().',
    "mojibake": 'UTF-8 was read as Latin-1 on the way. Pass fix=["mojibake"] to wholestream.wrap().',
    "special_tokens": 'A stop token leaked into the text. Pass fix=["special_tokens"] to wholestream.wrap().',
    "parse_error": 'llama.cpp failed the reply and quoted it. On chat, fix=["parse_error"] may save it.',
    "stripped_whitespace": f"The stream drops white space, and no client can restore it. {_REPORT}",
    "dropped_text": f"At max_tokens the stream lacks text that the unstreamed reply has. Raise max_tokens. {_REPORT}",
    "replacement_in_one_mode": f"U+FFFD appears only streamed or only unstreamed, so the server made it. {_REPORT}",
    "truncated": "The reply is incomplete, and the SDK alone would not say so. Look for a crash or a proxy's timeout; "
    "if this server never marks the end, pass require_end=False. wholestream.wrap(resume=3) may finish such a reply.",
    "server_error": "The server failed. Its log should say why.",
    "malformed": f"An event cannot be read, so nothing after it can be trusted. {_REPORT}",
    "stalled": "A relay gave up on a server that sent only heartbeats.",
    "event_too_large": "Raise max_event_bytes if events of this size are expected.",
}

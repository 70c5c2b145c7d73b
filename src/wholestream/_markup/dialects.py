"""The markup of each family of models, as data. It follows their chat templates, and the parsers of their servers."""

import re

from wholestream._markup.elements import ElementsDialect
from wholestream._markup.gemma import GemmaDialect
from wholestream._markup.json_body import USUAL_KEYS, NamedBodyDialect, WholeBodyDialect
from wholestream._markup.pairs import PairsDialect
from wholestream._markup.scanner import Symbol
from wholestream._markup.written import Dialect
from wholestream._text.special_tokens import STOP_TOKENS

_SPACE = r"\s{0,16}"
_NAME = r"(?P<name>[\w.\-]{1,128})"
_KEY = r"(?P<key>[^<>\n]{1,128})"
_JSON = r"(?=[{\[])"
# Hosted APIs leak DeepSeek's marker with other bars (command-code#909, GenericAgent#804).
# V4.1 puts a blank after the marker.
_DSML = r"[｜|‖]{1,2}DSML[｜|‖]{1,2} ?"
# MiniMax and Seed have a namespace in that place, and Claude may have (claude-code#77061, openclaw#97845).
_PREFIX = rf"(?:{_DSML}|\w{{1,16}}:)?"
_WRAPPER = rf"(?:{_PREFIX}(?:tool_?calls?|function_calls)|{_DSML}(?:calls|tool))>"

# A name, and then pairs of a key and a raw value.

QWEN = PairsDialect(  # and Seed, Nemotron and MiMo
    start=Symbol(rf"<function={_NAME}>"),
    pair=Symbol(rf"< ?parameter ?={_KEY}>"),
    end_of_value=Symbol(r"</ ?parameter ?>"),
    end=Symbol(r"</function>"),
    damage=Symbol(r"< ?parameter ?="),
    frames_values=True,
)
INVOKE = PairsDialect(  # MiniMax, Claude and DeepSeek's DSML
    start=Symbol(rf"""<{_PREFIX}invoke name=["']?{_NAME}["']? ?>"""),
    pair=Symbol(
        rf"""<{_PREFIX}parameter name=["']?(?P<key>[^<>"'=\n]{{1,128}})["']?(?: string="(?P<string>true|false)")? ?>"""
    ),
    end_of_value=Symbol(rf"</{_PREFIX}parameter>"),
    end=Symbol(rf"</{_PREFIX}invoke>"),
    damage=Symbol(rf"<{_PREFIX}parameter name="),
)
GLM = PairsDialect(
    start=Symbol(rf"<tool_call>{_SPACE}{_NAME}{_SPACE}(?=<arg_key>|</tool_call>)"),
    pair=Symbol(rf"<arg_key>{_KEY}</arg_key>"),
    end_of_value=Symbol(r"</arg_value>"),
    end=Symbol(r"</tool_call>"),
    damage=Symbol(r"<arg_key>|<arg_value>"),
    start_of_value=Symbol(rf"{_SPACE}<arg_value>"),
)
KIMI_K3 = PairsDialect(
    start=Symbol(rf'<\|open\|>call tool="{_NAME}"(?: index="\d{{1,9}}")?<\|sep\|>'),
    # Its template escapes `&` and `"` in a key. Such a key is not read.
    pair=Symbol(r'<\|open\|>argument key="(?P<key>[^<>"&\n]{1,128})"(?: type="(?P<type>\w{1,16})")?<\|sep\|>'),
    end_of_value=Symbol(r"<\|close\|>argument<\|sep\|>"),
    end=Symbol(r"<\|close\|>call<\|sep\|>"),
    damage=Symbol(r"<\|open\|>|<\|close\|>"),
    closing_mark="<|close|>",
)

# A name, and then a tag for each key.

_MINIMAX = r"\]<\]minimax\[>\["
MINIMAX_M3 = ElementsDialect(Symbol(rf'{_MINIMAX}<invoke name="{_NAME}">'), root="invoke", token=Symbol(_MINIMAX))

# Arguments in JSON.

HERMES = WholeBodyDialect(Symbol(rf"<tool_call>{_SPACE}{_JSON}"))
LLAMA = WholeBodyDialect(Symbol(rf"<\|python_tag\|>{_SPACE}{_JSON}"))
MISTRAL_NEMO = WholeBodyDialect(Symbol(rf"\[TOOL_CALLS\]{_SPACE}{_JSON}"))
NEMOTRON = WholeBodyDialect(Symbol(rf"<TOOLCALL>{_SPACE}{_JSON}"))
COHERE = WholeBodyDialect(
    Symbol(rf"<\|START_ACTION\|>{_SPACE}{_JSON}"),
    # Its `tool_call_id` only counts the calls, and is no id for an API.
    keys={"tool_name": "name", "parameters": "arguments", "tool_call_id": "number"},
)
# Qwen2.5-Coder. A prompt lists its tools in the same tag, each with `parameters`, and an echo of that is no call.
TOOLS = WholeBodyDialect(
    Symbol(rf'<tools>{_SPACE}(?=\[?{_SPACE}\{{{_SPACE}"(?:name|arguments)")'),
    needs_arguments=True,
    keys={"name": "name", "arguments": "arguments"},
)
BARE_JSON = WholeBodyDialect(Symbol(_JSON), needs_arguments=True)
# Only for calls that users and tools have written. `input` is the word of the Messages API.
_ANY_KEYS = {**USUAL_KEYS, **COHERE.keys, "input": "arguments"}
ANY_JSON_CALL = WholeBodyDialect(
    Symbol(rf'(?=\{{{_SPACE}"(?:{"|".join(_ANY_KEYS)})")'), needs_arguments=True, keys=_ANY_KEYS
)
MISTRAL = NamedBodyDialect(
    Symbol(rf"\[TOOL_CALLS\]{_SPACE}{_NAME}(?:\[CALL_ID\](?P<id>\w{{1,64}}))?(?:\[ARGS\]|(?=\{{))")
)
KIMI = NamedBodyDialect(
    Symbol(
        rf"<\|tool_call_begin\|>{_SPACE}(?P<id>(?:functions\.)?{_NAME}:\d{{1,9}})"
        rf"{_SPACE}<\|tool_call_argument_begin\|>"
    )
)
DEEPSEEK_V3 = NamedBodyDialect(
    Symbol(rf"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{_NAME}{_SPACE}```json"), end=Symbol("```")
)
DEEPSEEK = NamedBodyDialect(Symbol(rf"<｜tool▁call▁begin｜>{_SPACE}{_NAME}{_SPACE}<｜tool▁sep｜>"))
_CHANNEL = r"<\|channel\|>(?:commentary|analysis)"
_MESSAGE = r" ?(?:<\|constrain\|> ?)?(?:[a-z]{1,16} ?)?<\|message\|>"
HARMONY = NamedBodyDialect(Symbol(rf"{_CHANNEL} to=functions\.{_NAME}{_MESSAGE}"))
HARMONY_TO_FIRST = NamedBodyDialect(Symbol(rf"to=functions\.{_NAME} ?{_CHANNEL}{_MESSAGE}"))

# JSON but for its quotes.

GEMMA = GemmaDialect(Symbol(rf"<\|tool_call>call:{_NAME}(?=\{{)"), quote=Symbol(r'<\|"\|>'))
FUNCTION_GEMMA = GemmaDialect(Symbol(rf"<start_function_call>call:{_NAME}(?=\{{)"), quote=Symbol("<escape>"))

# The first that matches counts. `BARE_JSON` is not here, since it is a call only at the start of a text.
DIALECTS: tuple[Dialect, ...] = (
    QWEN,
    INVOKE,
    GLM,
    KIMI_K3,
    MINIMAX_M3,
    HERMES,
    LLAMA,
    NEMOTRON,
    COHERE,
    TOOLS,
    MISTRAL_NEMO,
    MISTRAL,
    KIMI,
    DEEPSEEK_V3,
    DEEPSEEK,
    HARMONY,
    HARMONY_TO_FIRST,
    GEMMA,
    FUNCTION_GEMMA,
)

# What may stand before, between and after the calls. Models and servers lose these, so none is needed.
OPENER = Symbol(
    rf"<{_WRAPPER}|<\|tool_calls_section_begin\|>|<｜tool▁calls▁begin｜>|(?:<\|end\|>)?<\|start\|>assistant"
    r"|(?:(?:<\|open\|>response<\|sep\|>)?<\|close\|>response<\|sep\|>)?<\|open\|>tools<\|sep\|>"
    rf"|{_MINIMAX}(?=</?tool_call>)"
)
CLOSER = Symbol(
    rf"</{_WRAPPER}|<\|tool_call_end\|>|<\|tool_calls_section_end\|>|<｜tool▁calls?▁end｜>|<tool_call\|>|<\|call\|>"
    r"|</TOOLCALL>|<\|END_ACTION\|>|<end_function_call>|<\|close\|>tools<\|sep\|>"
)
# These may follow the calls too. But an ordinary answer can end with them, so they are no sign of a call.
_STOPS = (
    *STOP_TOKENS,
    "<|observation|>",  # GLM
    "<|tool_response>",  # Gemma 4
    "<start_function_response>",  # FunctionGemma
    "<SPECIAL_12>",  # Nemotron
    "<|close|>message<|sep|>",  # Kimi K3
    "<|end_of_msg|>",
    "[e~[",  # MiniMax
    "</tools>",
)
STOP = Symbol("|".join(map(re.escape, _STOPS)))

# What the finder looks for in prose.
TAG_IN_PROSE = Symbol(r"<(?P<closes>/?)(?P<name>think|pre|code|blockquote|q)[ >]")
BEGINNING = Symbol.any_of(OPENER, *(dialect.start for dialect in DIALECTS))
ENDING = Symbol(rf"(?:{CLOSER.pattern}|{QWEN.end.pattern}|{INVOKE.end.pattern})\Z")
FIRST_CHARACTER = re.compile(r"[<\[\]]")  # of any beginning that can follow prose

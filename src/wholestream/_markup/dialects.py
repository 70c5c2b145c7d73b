"""The markup of each family of models, as data. It follows their chat templates, and the parsers of their servers."""

import re

from wholestream._markup.gemma import Gemma
from wholestream._markup.json_body import NamedBody, WholeBody
from wholestream._markup.pairs import Pairs
from wholestream._markup.scanner import Token
from wholestream._markup.written import Dialect
from wholestream._text.special_tokens import STOP_TOKENS

_SPACE = r"\s{0,16}"
_NAME = r"(?P<name>[\w.\-]{1,128})"
_KEY = r"(?P<key>[^<>\n]{1,128})"
_JSON = r"(?=[{\[])"
# Hosted APIs leak DeepSeek's marker with other bars, and V4.1 puts a blank after it. Others have a namespace there.
_DSML = r"[｜|‖]{1,2}DSML[｜|‖]{1,2} ?"
_PREFIX = rf"(?:{_DSML}|\w{{1,16}}:)?"
_WRAPPER = rf"(?:{_PREFIX}(?:tool_?calls?|function_calls)|{_DSML}(?:calls|tool))>"

QWEN = Pairs(  # and Seed, Nemotron and MiMo
    start=Token(rf"<function={_NAME}>"),
    pair=Token(rf"< ?parameter ?={_KEY}>"),
    end_of_value=Token(r"</ ?parameter ?>"),
    end=Token(r"</function>"),
    damage=Token(r"< ?parameter ?="),
    frames_values=True,
)
INVOKE = Pairs(  # MiniMax, Claude and DeepSeek's DSML
    start=Token(rf"""<{_PREFIX}invoke name=["']?{_NAME}["']? ?>"""),
    pair=Token(
        rf"""<{_PREFIX}parameter name=["']?(?P<key>[^<>"'=\n]{{1,128}})["']?(?: string="(?P<string>true|false)")? ?>"""
    ),
    end_of_value=Token(rf"</{_PREFIX}parameter>"),
    end=Token(rf"</{_PREFIX}invoke>"),
    damage=Token(rf"<{_PREFIX}parameter name="),
)
GLM = Pairs(
    start=Token(rf"<tool_call>{_SPACE}{_NAME}{_SPACE}(?=<arg_key>|</tool_call>)"),
    pair=Token(rf"<arg_key>{_KEY}</arg_key>"),
    end_of_value=Token(r"</arg_value>"),
    end=Token(r"</tool_call>"),
    damage=Token(r"<arg_key>|<arg_value>"),
    start_of_value=Token(rf"{_SPACE}<arg_value>"),
)

HERMES = WholeBody(Token(rf"<tool_call>{_SPACE}{_JSON}"))
LLAMA = WholeBody(Token(rf"<\|python_tag\|>{_SPACE}{_JSON}"))
MISTRAL_NEMO = WholeBody(Token(rf"\[TOOL_CALLS\]{_SPACE}{_JSON}"))
BARE_JSON = WholeBody(Token(_JSON), needs_arguments=True)
MISTRAL = NamedBody(Token(rf"\[TOOL_CALLS\]{_SPACE}{_NAME}(?:\[CALL_ID\](?P<id>\w{{1,64}}))?(?:\[ARGS\]|(?=\{{))"))
KIMI = NamedBody(
    Token(
        rf"<\|tool_call_begin\|>{_SPACE}(?P<id>(?:functions\.)?{_NAME}:\d{{1,9}})"
        rf"{_SPACE}<\|tool_call_argument_begin\|>"
    )
)
DEEPSEEK_V3 = NamedBody(Token(rf"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{_NAME}{_SPACE}```json"), end=Token("```"))
DEEPSEEK = NamedBody(Token(rf"<｜tool▁call▁begin｜>{_SPACE}{_NAME}{_SPACE}<｜tool▁sep｜>"))
_CHANNEL = r"<\|channel\|>(?:commentary|analysis)"
_MESSAGE = r" ?(?:<\|constrain\|> ?)?(?:[a-z]{1,16} ?)?<\|message\|>"
HARMONY = NamedBody(Token(rf"{_CHANNEL} to=functions\.{_NAME}{_MESSAGE}"))
HARMONY_TO_FIRST = NamedBody(Token(rf"to=functions\.{_NAME} ?{_CHANNEL}{_MESSAGE}"))

GEMMA = Gemma(Token(rf"<\|tool_call>call:{_NAME}(?=\{{)"))

# The first that matches counts.
DIALECTS: tuple[Dialect, ...] = (
    QWEN,
    INVOKE,
    GLM,
    HERMES,
    LLAMA,
    MISTRAL_NEMO,
    MISTRAL,
    KIMI,
    DEEPSEEK_V3,
    DEEPSEEK,
    HARMONY,
    HARMONY_TO_FIRST,
    GEMMA,
)

# What may stand before, between and after the calls. Models and servers lose these, so none is needed.
OPENER = Token(rf"<{_WRAPPER}|<\|tool_calls_section_begin\|>|<｜tool▁calls▁begin｜>|(?:<\|end\|>)?<\|start\|>assistant")
CLOSER = Token(
    rf"</{_WRAPPER}|<\|tool_call_end\|>|<\|tool_calls_section_end\|>|<｜tool▁calls?▁end｜>|<tool_call\|>|<\|call\|>"
)
STOP = Token("|".join(map(re.escape, (*STOP_TOKENS, "<|observation|>", "<|tool_response>"))))

TAG_IN_PROSE = Token(r"<(?P<closes>/?)(?P<name>think|pre|code|blockquote)[ >]")
BEGINNING = Token.any_of(OPENER, *(dialect.start for dialect in DIALECTS))
ENDING = Token(rf"(?:{CLOSER.pattern}|{QWEN.end.pattern}|{INVOKE.end.pattern})\Z")
FIRST_CHARACTER = re.compile(r"[<\[]")  # of any beginning that can follow prose

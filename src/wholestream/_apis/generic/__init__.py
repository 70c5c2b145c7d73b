"""The rules, the translator and the resume rules that Ollama's API, Converse, Cohere's API and Interactions share.

These four APIs need no repair of the order of their events, so they differ only in how an event is spelt. Each gives an
`ApiFormat`, whose function `contents_of` reads one event into `Contents`: its texts, the calls that it starts, its
finish reason and so on. The classes here work from `Contents` alone, and never look at an API's own fields.

A reply is seen as a row of numbered *blocks*, each of which is a text, some reasoning or a call. Interactions calls a
block a step. Ollama has none, so all its text is in block 0.
"""

from wholestream._apis.generic.contents import (
    ApiFormat,
    CallStart,
    Contents,
    TextField,
    arguments_name,
    index_in,
    join_field,
    parse_arguments,
)
from wholestream._apis.generic.repair import GenericRules
from wholestream._apis.generic.resume_rules import GenericResumeRules
from wholestream._apis.generic.translate import GenericTranslator

__all__ = [
    "ApiFormat",
    "CallStart",
    "Contents",
    "GenericResumeRules",
    "GenericRules",
    "GenericTranslator",
    "TextField",
    "arguments_name",
    "index_in",
    "join_field",
    "parse_arguments",
]

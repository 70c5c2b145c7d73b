"""Tell whether a request is for something that the server stores, such as an agent, which may act on its own.

Vendors keep adding such things, so they are known by their nouns and by how an id is spelt. A false alarm only means
that the request is not sent again.
"""

import re
from functools import lru_cache

from wholestream._model.json import obj
from wholestream._model.request import Request

_NOUNS = "agent|assistant|bot|connector|container|conversation|integration|mcp|plugin|preset|skill|thread|workflow"
# Such as `agent_reference`, OpenRouter's `plugins` and Anthropic's `mcp_servers`. The last three are Gemini's, Azure's
# and Bedrock's, and may bring tools.
_FIELD = re.compile(rf"(?:^|(?<!^user)_)(?:{_NOUNS})s?(?:_|$)|^(?:cached_content|data_sources|prompt_variables)$")
_ID = re.compile(r"_(?:ids?|ref|reference|arn)$")
# These ids only label a request, name its model or its earlier turn, or are a token's number.
_HARMLESS_ID = re.compile(
    r"(?:^|_)(?:user|request|session|trace|call|correlation|model|project|organization|tenant|previous|token)s?(?:_|$)"
)
_PATH = re.compile(rf"/(?:{_NOUNS}|application|session)s?/", re.IGNORECASE)
_MODEL = re.compile(
    rf"(?:^|[/@:])(?:{_NOUNS}|prompt)s?[/:](?!latest$)"  # OpenRouter's `@preset/name`, or the ARN of a Bedrock prompt
    r"|(?:^|/)compound(?:-|$)"  # Groq's
    r"|^(?:asst_|ag[:_]|openclaw\b)"  # the id of an OpenAI assistant, or of an agent of Mistral's or OpenClaw's
    r"|:online(?::|$)"  # OpenRouter's short way to ask for its web plugin
)
_EARLIER_TURNS = ("previous_response_id", "previous_interaction_id")
# An uploaded file, or an item of an earlier response. Inside a text, these quotes would be escaped.
_UPLOAD = re.compile(rb'"file_id": ?"(?:file|assistant)[-_]|"type": ?"item_reference"|"file_?[uU]ri": ?"[^"]*/files/')
_CAPITAL = re.compile("(?<=[a-z])(?=[A-Z])")


def is_for_something_stored(path: str, model: str | None, body: Request) -> bool:
    if _PATH.search(path) or (model and _MODEL.search(model)):
        return True
    # Gemini's chat endpoint takes its own fields in `extra_body`, under the vendor's name.
    extras = obj(body.get("extra_body"))
    for fields in (body, extras, *map(obj, extras.values())):
        if any(fields.get(name) for name in fields if _names_something_stored(name)):
            return True
    return False


def refers_to_its_host(path: str, model: str | None, body: Request) -> bool:
    """Whether a request would mean nothing, or something else, on another host."""
    if any(map(body.get, _EARLIER_TURNS)) or isinstance(body.get("prompt"), dict):
        return True
    return bool(_UPLOAD.search(body.content)) or is_for_something_stored(path, model, body)


@lru_cache(maxsize=256)
def _names_something_stored(field: str) -> bool:
    words = _CAPITAL.sub("_", field).lower()
    if _FIELD.search(words):
        return True
    return bool(_ID.search(words)) and not _HARMLESS_ID.search(words)

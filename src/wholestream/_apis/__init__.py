"""The APIs, a folder each, and how to tell which one a stream speaks."""

from functools import lru_cache

from wholestream._apis.api import Api
from wholestream._apis.chat import CHAT
from wholestream._apis.completions import COMPLETIONS
from wholestream._apis.gemini import GEMINI
from wholestream._apis.messages import MESSAGES
from wholestream._apis.responses import RESPONSES
from wholestream._model.json import Json

# Chat comes before completions, since its path ends in theirs.
APIS = {api.name: api for api in (CHAT, COMPLETIONS, RESPONSES, MESSAGES, GEMINI)}


@lru_cache(maxsize=64)
def api_of_path(path: str) -> Api | None:
    path = path.rstrip("/")
    for api in APIS.values():
        if path.endswith(api.route.paths):
            return api
    return None


def api_of_event(event: Json) -> Api | None:
    for api in APIS.values():
        if api.shape.recognises(event):
            return api
    return None

"""The APIs, a file or a folder each, and how to tell which one a request asks for and a stream speaks."""

import re
from functools import lru_cache
from typing import NamedTuple

from wholestream._apis.api import Api, Route
from wholestream._apis.chat import CHAT
from wholestream._apis.cohere import COHERE
from wholestream._apis.completions import COMPLETIONS
from wholestream._apis.converse import CONVERSE
from wholestream._apis.gemini import GEMINI
from wholestream._apis.interactions import INTERACTIONS
from wholestream._apis.messages import MESSAGES
from wholestream._apis.ollama import OLLAMA
from wholestream._apis.responses import RESPONSES
from wholestream._model.json import Json
from wholestream._model.request import Request

APIS = {
    api.name: api for api in (CHAT, COMPLETIONS, RESPONSES, MESSAGES, GEMINI, OLLAMA, CONVERSE, COHERE, INTERACTIONS)
}


class Match(NamedTuple):
    """An API that a path may ask for."""

    api: Api
    route: Route
    model: str | None  # if the path names it


@lru_cache(maxsize=64)
def matches_of(path: str) -> tuple[Match, ...]:
    """Every API that a path may ask for. A cloud has one path for the models of several makers, each with its API."""
    matches = []
    for api in APIS.values():
        for route in api.routes:
            if found := re.search(rf"(?:{route.path})/*\Z", path):
                matches.append(Match(api, route, _model_in(found)))
    return tuple(matches)


def _model_in(path: re.Match[str]) -> str | None:
    for group in path.groups():
        if group:
            return group
    return None


def match_for(path: str, asked: Request) -> Match | None:
    """The API that a request asks for. Where its path fits several, its fields decide, and the last is the default."""
    matches = matches_of(path)
    if not matches:
        return None
    for match in matches[:-1]:
        if all(name in asked for name in match.route.fields):
            return match
    return matches[-1]


def api_of_event(event: Json) -> Api | None:
    """The API that an event can only belong to, if there is one."""
    for api in APIS.values():
        if api.recognises(event):
            return api
    return None

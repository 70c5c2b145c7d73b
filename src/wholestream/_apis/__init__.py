"""What each API's JSON looks like, and how to tell which API a stream speaks."""

from wholestream._apis.base import Api
from wholestream._apis.chat import Chat
from wholestream._apis.completions import Completions
from wholestream._apis.messages import Messages
from wholestream._apis.responses import Responses
from wholestream._channels import Json

_BY_PATH: dict[str, type[Api]] = {
    "/chat/completions": Chat,
    "/completions": Completions,
    "/responses": Responses,
    "/messages": Messages,
}
APIS = {api.name: api for api in _BY_PATH.values()}


def api_of_path(path: str) -> str | None:
    return next((api.name for suffix, api in _BY_PATH.items() if path.rstrip("/").endswith(suffix)), None)


def api_of_event(event: Json) -> str | None:
    return next((api.name for api in APIS.values() if api.recognises(event)), None)

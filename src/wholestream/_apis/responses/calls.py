"""Which items of a response the app must run or approve, and what their arguments are."""

from wholestream._apis.responses.events import CALL_TYPES
from wholestream._model.json import Json, obj, string, write

_FOR_THE_APP = (*CALL_TYPES, "computer_call", "local_shell_call", "apply_patch_call", "mcp_approval_request")
_ARGUMENTS = ("arguments", "action", "actions", "operation")
_ABOUT_THE_CALL = ("id", "call_id", "type", "status", "execution")


def is_for_the_app(item: Json) -> bool:
    if item.get("type") == "shell_call":  # in a container, the server runs it
        return obj(item.get("environment")).get("type") in (None, "local")
    if "execution" in item:  # a tool search or a video read, which either side may run
        return item["execution"] == "client" and string(item.get("type")).endswith("_call")
    return item.get("type") in _FOR_THE_APP


def arguments_of(item: Json) -> str:
    """The arguments of a call that has them as an object, as JSON text."""
    for key in _ARGUMENTS:
        value = item.get(key)
        if isinstance(value, str):
            return value
        if value is not None:
            return write(value)
    return write({key: value for key, value in item.items() if key not in _ABOUT_THE_CALL})

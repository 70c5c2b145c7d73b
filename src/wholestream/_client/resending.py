"""Send the app's request again, or a variant of it, over httpx or httpx2.

It goes to the inner transport, with the headers of the first. So the client's auth flow and event hooks do not see it.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from wholestream._resume.commands import Send

_ABOUT_THE_BODY = ("content-length", "transfer-encoding", "idempotency-key")


class Resender(NamedTuple):
    """Call it with a command, for the response or an awaitable of that."""

    library: ModuleType
    handle: Callable[[Any], Any]
    first: Any  # the app's request

    def __call__(self, send: Send) -> Any:
        return self.handle(self._request_for(send))

    def _request_for(self, send: Send) -> Any:
        first, build = self.first, self.library.Request
        if send.body is None and send.rejoin is None:
            return first
        headers = first.headers.copy()
        for name in _ABOUT_THE_BODY:
            headers.pop(name, None)
        if send.rejoin is None:
            body = msgspec.json.encode(send.body)
            return build("POST", first.url, headers=headers, content=body, extensions=first.extensions)
        response_id, number = send.rejoin
        headers.pop("content-type", None)
        path = first.url.raw_path.partition(b"?")[0].decode().rstrip("/")
        url = first.url.copy_with(path=f"{path}/{quote(response_id, safe='').replace('.', '%2E')}")
        url = url.copy_merge_params({"stream": "true", "starting_after": number})
        return build("GET", url, headers=headers, extensions=first.extensions)

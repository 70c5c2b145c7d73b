"""Send the app's request again, or a variant of it, over httpx or httpx2.

It goes to the inner transport, with the headers of the first. So the client's auth flow and event hooks do not see it.
"""

from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from wholestream._client.connection import connection_of
from wholestream._client.encodings import reads_of
from wholestream._client.executor import Source
from wholestream._delivery.commands import Head, Send

_ABOUT_THE_BODY = ("content-length", "transfer-encoding", "idempotency-key")


class Resender(NamedTuple):
    """Carries out a `Send` through the inner transport, sync or async."""

    library: ModuleType
    transport: Any
    first: Any  # the app's request

    def send(self, command: Send) -> Source:
        response = self.transport.handle_request(self._request_for(command))
        return _source_of(response, is_async=False)

    async def asend(self, command: Send) -> Source:
        response = await self.transport.handle_async_request(self._request_for(command))
        return _source_of(response, is_async=True)

    def _request_for(self, send: Send) -> Any:
        first = self.first
        build = self.library.Request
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


def _source_of(response: Any, *, is_async: bool) -> Source:
    head = Head(response.status_code, response.headers)
    return Source(reads_of(response, is_async=is_async), response, connection_of(response), head)

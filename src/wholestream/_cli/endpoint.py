"""Ask the user's server, with the standard library, so that `check` needs no extra."""

import json
import os
import re
from collections.abc import Sequence
from http.client import HTTPException
from time import monotonic
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from wholestream._apis.chat.parse_error import PARSE_ERROR
from wholestream._apis.failures import message_of
from wholestream._cli.output import CommandError
from wholestream._model import payload
from wholestream._text.printable import quote

_MAX_BODY = 8 * 1024 * 1024  # bytes; the replies that are asked for are a few hundred tokens
_HINTS = {
    401: "set OPENAI_API_KEY to a key that it accepts",
    403: "set OPENAI_API_KEY to a key that it accepts",
    404: "check --model, and that --base-url ends where /chat/completions begins (usually in /v1)",
}
_HEADER = re.compile(r"([\w-]+): *([!-~][ -~]*)", re.ASCII)
_SECRET = re.compile("key|auth|token|secret|cookie")  # in a header's name


class BadRequest(CommandError):
    """The server answered 400. The request may do with other parameters."""


class _RedirectRefuser(HTTPRedirectHandler):
    """A redirect could take the key to another host."""

    def redirect_request(self, *args: Any, **named: Any) -> None:
        return None


class Endpoint:
    """The chat endpoint that `check` asks."""

    def __init__(self, base_url: str, timeout: float, headers: Sequence[str]) -> None:
        try:
            url = urlsplit(base_url)
        except ValueError as error:
            raise CommandError(f"--base-url is not a URL: {error}") from None
        if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
            raise CommandError(
                "--base-url must be an http or https URL without a password, such as http://localhost:8080/v1"
            )
        path = url.path.rstrip("/").removesuffix("/chat/completions")
        self._url = url._replace(path=f"{path}/chat/completions").geturl()
        self._host = url.netloc
        self._timeout = timeout
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise CommandError("OPENAI_API_KEY holds a character that cannot go in an HTTP header")
        given = dict(map(_parse_header, headers))
        self._headers = {"content-type": "application/json", "user-agent": "wholestream"}
        self._headers |= ({"authorization": f"Bearer {key}"} if key else {}) | given
        self._keys = [key, *(value.split()[-1] for name, value in given.items() if _SECRET.search(name))]

    def ask(self, request: dict[str, Any]) -> bytes:
        """The body of the reply, with any copy of the key blanked out."""
        try:
            post = Request(self._url, json.dumps(request).encode(), self._headers)
            with build_opener(_RedirectRefuser).open(post, timeout=self._timeout) as response:
                return self._read(response)
        except HTTPError as refusal:
            with refusal:
                body = self._read(refusal)
            if refusal.code == 500 and PARSE_ERROR.encode() in body:  # a fault to report, not a refusal
                return body
            said = message_of(next(iter(payload.read(body).values), body.decode("utf-8", "replace")))
            hint = f"; {_HINTS[refusal.code]}" if refusal.code in _HINTS else ""
            kind = BadRequest if refusal.code == 400 else CommandError
            raise kind(f"{self._host} answered HTTP {refusal.code}: {quote(said.strip())}{hint}") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = self.without_key(str(getattr(error, "reason", error)))
            raise CommandError(f"cannot reach {self._host}: {quote(cause)}") from None

    def without_key(self, text: str) -> str:
        for key in self._keys:
            if len(key) >= 4:  # a shorter one is a placeholder, and blanking out every `x` would damage the reply
                text = re.sub(re.escape(key) if len(key) >= 8 else rf"\b{re.escape(key)}\b", "[key]", text)
        return text

    def _read(self, response: Any) -> bytes:
        body, deadline = bytearray(), monotonic() + self._timeout
        try:
            while chunk := response.read1(65536):
                body += chunk
                if len(body) > _MAX_BODY:
                    raise CommandError(f"{self._host} sent more than {_MAX_BODY >> 20} MiB for a short reply")
                if monotonic() > deadline:
                    raise TimeoutError
        except TimeoutError:
            raise CommandError(f"{self._host} did not finish a reply in {self._timeout:g} s; raise --timeout") from None
        except (OSError, HTTPException):
            pass  # the body shows that it was cut off
        return self.without_key(body.decode("latin-1")).encode("latin-1")


def _parse_header(text: str) -> tuple[str, str]:
    if not (found := _HEADER.fullmatch(text.strip())):
        raise CommandError("--header must be a name, a colon and a value in ASCII, such as 'api-key: KEY'")
    return found[1].lower(), found[2]

"""Ask the user's server, with the standard library, so that `check` needs no extra."""

import json
import os
import re
from collections.abc import Sequence
from http.client import HTTPException
from time import monotonic
from typing import Any
from urllib.error import HTTPError
from urllib.parse import SplitResult, urlsplit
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
_SHORTEST_KEY = 4  # a shorter one is a placeholder, and blanking out every `x` would damage the reply
_LONG_KEY = 8  # a shorter one may be part of an ordinary word


class BadRequest(CommandError):
    """The server answered 400. The request may do with other parameters."""


class _RedirectRefuser(HTTPRedirectHandler):
    """Follows no redirect, since one could take the key to another host."""

    def redirect_request(self, *args: Any, **named: Any) -> None:
        return None


class Endpoint:
    """The chat endpoint that `check` asks."""

    def __init__(self, base_url: str, timeout: float, headers: Sequence[str]) -> None:
        url = _parse_url(base_url)
        path = url.path.rstrip("/").removesuffix("/chat/completions")
        self._url = url._replace(path=f"{path}/chat/completions").geturl()
        self._host = url.netloc
        self._timeout = timeout

        key = _key_from_environment()
        self._keys = [key]  # to blank out of all that is shown or saved
        self._headers = {"content-type": "application/json", "user-agent": "wholestream"}
        if key:
            self._headers["authorization"] = f"Bearer {key}"
        given = dict(_parse_header(header) for header in headers)
        for name, value in given.items():
            self._headers[name] = value
            if _SECRET.search(name):
                self._keys.append(value.split()[-1])  # without a word such as `Bearer`

    def ask(self, request: dict[str, Any]) -> bytes:
        """The body of the reply, with any copy of the key blanked out."""
        try:
            post = Request(self._url, json.dumps(request).encode(), self._headers)
            with build_opener(_RedirectRefuser).open(post, timeout=self._timeout) as response:
                return self._read(response)
        except HTTPError as refusal:
            with refusal:
                body = self._read(refusal)
            if refusal.code == 500 and PARSE_ERROR.encode() in body:  # llama.cpp's: a fault to report, not a refusal
                return body
            raise self._error_for(refusal.code, body) from None
        except (OSError, HTTPException, ValueError) as error:
            cause = self.without_key(str(getattr(error, "reason", error)))
            raise CommandError(f"cannot reach {self._host}: {quote(cause)}") from None

    def without_key(self, text: str) -> str:
        for key in self._keys:
            if len(key) >= _LONG_KEY:
                text = text.replace(key, "[key]")
            elif len(key) >= _SHORTEST_KEY:
                text = re.sub(rf"\b{re.escape(key)}\b", "[key]", text)
        return text

    def _error_for(self, status: int, body: bytes) -> CommandError:
        values = payload.read(body).values
        error = values[0] if values else body.decode("utf-8", "replace")
        said = message_of(error)
        message = f"{self._host} answered HTTP {status}: {quote(said.strip())}"
        if status in _HINTS:
            message += f"; {_HINTS[status]}"
        if status == 400:
            return BadRequest(message)
        return CommandError(message)

    def _read(self, response: Any) -> bytes:
        body = bytearray()
        deadline = monotonic() + self._timeout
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
        # Latin-1 gives every byte back as it was, and invalid ones are what we look for.
        return self.without_key(body.decode("latin-1")).encode("latin-1")


def _parse_url(base_url: str) -> SplitResult:
    try:
        url = urlsplit(base_url)
    except ValueError as error:
        raise CommandError(f"--base-url is not a URL: {error}") from None
    if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
        raise CommandError(
            "--base-url must be an http or https URL without a password, such as http://localhost:8080/v1"
        )
    return url


def _key_from_environment() -> str:
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise CommandError("OPENAI_API_KEY holds a character that cannot go in an HTTP header")
    return key


def _parse_header(text: str) -> tuple[str, str]:
    found = _HEADER.fullmatch(text.strip())
    if not found:
        raise CommandError("--header must be a name, a colon and a value in ASCII, such as 'api-key: KEY'")
    return found[1].lower(), found[2]

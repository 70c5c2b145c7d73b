"""Protect every client in the process, by patching how httpx and httpx2 clients choose a transport.

Patching the transports themselves would miss the clients that send through aiohttp.
"""

import threading
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self, Unpack

from wholestream._client import boto
from wholestream._client.wrap import LIBRARIES
from wholestream._model.options import Options, resolve
from wholestream._resume.memory import Client, Memory

_lock = threading.Lock()
_handles: list["WrappedAll"] = []  # the latest decides
_originals: list[tuple[type, str, Any]] = []  # what is patched, while there is a handle


class WrappedAll:
    """What `wrap_all` returns. Leaving it as a context manager calls `undo`."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._memory = Memory()

    def undo(self) -> None:
        """Stop protecting new requests. Once no other `wrap_all` is in force, every patch is taken back."""
        with _lock:
            if self in _handles:
                _handles.remove(self)
            while _originals and not _handles:
                setattr(*_originals.pop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.undo()


def wrap_all(**options: Unpack[Options]) -> WrappedAll:
    """Protect the model requests of every httpx, httpx2 and boto3 client in the process, made before or after this.

    All other traffic is returned as it is. A client that was passed to `wrap` keeps its own options.
    """
    handle, patches = WrappedAll(resolve(options)), _patches()
    for owner, name, _ in patches:
        if name not in vars(owner):
            raise TypeError(f"{owner.__module__}.{owner.__name__} lacks {name}, which wrap_all() patches")
    with _lock:
        for owner, name, patch in () if _handles else patches:
            _originals.append((owner, name, vars(owner)[name]))
            setattr(owner, name, patch(vars(owner)[name]))
        _handles.append(handle)
    return handle


def _patches() -> list[tuple[type, str, Callable[[Any], Any]]]:
    """Each class to patch, the method's name, and a function that makes the new method from the old."""
    patches: dict[type, tuple[str, Callable[[Any], Any]]] = {}
    for name in filter(_is_installed, LIBRARIES):
        library, binding = import_module(name), import_module(f"wholestream.{name}")
        patches.setdefault(library.Client, ("_transport_for_url", _choosing(binding.Transport)))
        patches.setdefault(library.AsyncClient, ("_transport_for_url", _choosing(binding.AsyncTransport)))
    if _is_installed("google.genai"):
        patches[import_module("google.genai._api_client").BaseApiClient] = ("_use_aiohttp", _avoiding_aiohttp)
    if _is_installed("botocore"):
        patches[import_module("botocore.client").BaseClient] = ("_make_api_call", _hooking_bedrock)
    return [(owner, name, patch) for owner, (name, patch) in patches.items()]


def _choosing(transport: Any) -> Callable[[Any], Any]:
    def patch(original: Any) -> Any:
        def transport_for_url(client: Any, url: Any) -> Any:
            inner, latest = original(client, url), _handles[-1:]
            if not latest:
                return inner
            return transport._for_everyone(inner, latest[0]._options, Client(latest[0]._memory, client))

        return transport_for_url

    return patch


def _hooking_bedrock(original: Any) -> Any:
    def make_api_call(client: Any, *args: Any, **named: Any) -> Any:
        if boto.is_bedrock(client):
            boto.hooks_of(client).fallback = _latest_protection
        return original(client, *args, **named)

    return make_api_call


def _latest_protection() -> boto.Protection | None:
    latest = _handles[-1:]
    return boto.Protection(latest[0]._options, Client(latest[0]._memory)) if latest else None


def _avoiding_aiohttp(original: Any) -> Any:
    """google-genai's async side prefers aiohttp, but always has an httpx client too, except with mutual TLS."""

    def use_aiohttp(client: Any) -> bool:
        # A new client must still prepare for aiohttp, which it will use again after `undo`.
        is_prepared = hasattr(client, "_async_client_session_request_args")
        return bool(original(client)) and not (is_prepared and client._async_httpx_client is not None)

    return use_aiohttp


def _is_installed(name: str) -> bool:
    try:
        return find_spec(name) is not None
    except ModuleNotFoundError:  # its parent is not
        return False

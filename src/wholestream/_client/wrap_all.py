"""Protect every client in the process. Each library is patched when the app imports it.

This must be quick to import, since `wholestream run` does that in programs that may never call a model. So the engine
is imported only by a patch, at the first request.
"""

import threading
from collections.abc import Callable
from functools import cache, cached_property, partial
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

import wrapt

from wholestream._model.log import warn
from wholestream._model.options import Options, resolve
from wholestream._model.subscribers import subscribe

if TYPE_CHECKING:
    from wholestream._resume.memory import Memory


class _Patch(NamedTuple):
    """A method to replace."""

    module: str
    owner: str
    method: str
    make: Callable[[Any], Any]  # the new method, from the old


_lock = threading.RLock()
_handles: list["WrappedAll"] = []  # the latest decides
_found: dict[type, _Patch] = {}  # in the libraries that have been imported
_originals: dict[type, Any] = {}  # what is patched, while there is a handle


class WrappedAll:
    """What `wrap_all` returns. Leaving it as a context manager calls `undo`."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._subscriptions = [subscribe(function) for function in options["subscribe"]]

    def undo(self) -> None:
        """Stop protecting new requests. Once no other `wrap_all` is in force, every patch is taken back."""
        for subscription in self._subscriptions:
            subscription.undo()
        with _lock:
            if self in _handles:
                _handles.remove(self)
            while _originals and not _handles:
                owner, original = _originals.popitem()
                setattr(owner, _found[owner].method, original)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.undo()

    @cached_property
    def _memory(self) -> "Memory":
        from wholestream._resume.memory import Memory

        return Memory()


def wrap_all(**options: Unpack[Options]) -> WrappedAll:
    """Protect the model requests of every httpx, httpx2 and boto3 client in the process, made before or after this.

    All other traffic is returned as it is. A client that was passed to `wrap` keeps its own options.
    """
    return install(resolve(options), yields=False)


def install(options: Options, *, yields: bool) -> WrappedAll:
    """With `yields`, an earlier `wrap_all` still decides."""
    _watch_imports()
    handle = WrappedAll(options)
    with _lock:
        _handles.insert(0 if yields else len(_handles), handle)
        _apply_patches()
    return handle


@cache
def _watch_imports() -> None:
    """Patching the transports themselves would miss the clients that send through aiohttp."""
    patches = [
        _Patch("google.genai._api_client", "BaseApiClient", "_use_aiohttp", _avoiding_aiohttp),
        _Patch("botocore.client", "BaseClient", "_make_api_call", _hooking_bedrock),
    ]
    for library in ("httpx2", "httpx"):  # in this order, since `httpx2.alias_httpx()` makes them one
        for mode in ("", "Async"):
            make = partial(_choosing, f"wholestream.{library}", f"{mode}Transport")
            patches.append(_Patch(f"{library}._client", f"{mode}Client", "_transport_for_url", make))
    for patch in patches:
        wrapt.register_post_import_hook(partial(_find, patch), patch.module)


def _find(patch: _Patch, module: ModuleType) -> None:
    owner = getattr(module, patch.owner, None)
    if not (isinstance(owner, type) and patch.method in vars(owner)):
        warn(
            f"wrap_all() cannot protect all streams of {patch.module.rpartition('.')[0]}, since this version of it "
            f"lacks {patch.owner}.{patch.method}; upgrade it"
        )
        return
    with _lock:
        _found.setdefault(owner, patch)
        _apply_patches()


def _apply_patches() -> None:
    for owner, patch in _found.items() if _handles else ():
        if owner not in _originals:
            _originals[owner] = vars(owner)[patch.method]
            setattr(owner, patch.method, patch.make(_originals[owner]))


def _choosing(binding: str, transport: str, original: Any) -> Any:
    @cache
    def for_everyone() -> Any:
        return getattr(import_module(binding), transport)._for_everyone

    def transport_for_url(client: Any, url: Any) -> Any:
        inner, latest = original(client, url), _handles[-1:]
        return for_everyone()(inner, latest[0]._options, latest[0]._memory, client) if latest else inner

    return transport_for_url


def _hooking_bedrock(original: Any) -> Any:
    def make_api_call(client: Any, *args: Any, **named: Any) -> Any:
        if client.meta.service_model.service_name.startswith("bedrock"):
            from wholestream._client import boto

            boto.fall_back_on(client, _latest)
        return original(client, *args, **named)

    return make_api_call


def _latest() -> tuple[Options, "Memory"] | None:
    latest = _handles[-1:]
    return (latest[0]._options, latest[0]._memory) if latest else None


def _avoiding_aiohttp(original: Any) -> Any:
    """google-genai's async side prefers aiohttp, but always has an httpx client too, except with mutual TLS."""

    def use_aiohttp(client: Any) -> bool:
        # A new client must still prepare for aiohttp, which it will use again after `undo`.
        is_prepared = hasattr(client, "_async_client_session_request_args")
        return bool(original(client)) and not (is_prepared and client._async_httpx_client is not None)

    return use_aiohttp

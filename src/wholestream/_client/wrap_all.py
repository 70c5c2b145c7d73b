"""Protect every client in the process. Each library is patched when the app imports it.

This must be quick to import, since `wholestream run` does that in programs that may never call a model. So the engine
is imported only by a patch, at the first request.
"""

import threading
from functools import cache, cached_property, partial
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

import wrapt

from wholestream._client.patching import Patch, Wrapper
from wholestream._model.log import warn
from wholestream._model.options import Options, check_for_everyone, resolve
from wholestream._model.subscribers import subscribe

if TYPE_CHECKING:
    from wholestream._resume.memory import Memory


class _Target(NamedTuple):
    """A method to replace."""

    module: str
    owner: str
    method: str
    wrapper: Wrapper


_lock = threading.RLock()
_handles: list["WrappedAll"] = []  # the latest decides
_found: dict[type, _Target] = {}  # in the libraries that have been imported
_patches: dict[type, Patch] = {}  # while there is a handle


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
            while _patches and not _handles:
                _, patch = _patches.popitem()
                patch.undo()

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
    check_for_everyone(options)
    _watch_imports()
    handle = WrappedAll(options)
    with _lock:
        _handles.insert(0 if yields else len(_handles), handle)
        _apply_patches()
    return handle


@cache
def _watch_imports() -> None:
    """Patching the transports themselves would miss the clients that send through aiohttp."""
    targets = [
        _Target("google.genai._api_client", "BaseApiClient", "_use_aiohttp", _use_aiohttp),
        _Target("botocore.client", "BaseClient", "_make_request", _make_request),  # tracers take `_make_api_call`
    ]
    for library in ("httpx2", "httpx"):  # in this order, since `httpx2.alias_httpx()` makes them one
        for mode in ("", "Async"):
            wrapper = partial(_transport_for_url, f"wholestream.{library}", f"{mode}Transport")
            targets.append(_Target(f"{library}._client", f"{mode}Client", "_transport_for_url", wrapper))
    for target in targets:
        wrapt.register_post_import_hook(partial(_find, target), target.module)


def _find(target: _Target, module: ModuleType) -> None:
    if not hasattr(module, target.owner):
        module = import_module(target.module)  # another thread may be importing it, and this waits for that
    owner = getattr(module, target.owner, None)
    if not (isinstance(owner, type) and target.method in vars(owner)):
        warn(
            f"wrap_all() cannot protect all streams of {target.module.rpartition('.')[0]}, since this version of it "
            f"lacks {target.owner}.{target.method}; upgrade it"
        )
        return
    with _lock:
        _found.setdefault(owner, target)
        _apply_patches()


def _apply_patches() -> None:
    if not _handles:
        return
    for owner, target in _found.items():
        if owner not in _patches:
            _patches[owner] = Patch(owner, target.method, target.wrapper)


def _latest() -> tuple[Options, "Memory"] | None:
    for handle in _handles[-1:]:  # a slice, since another thread may undo the last one
        return handle._options, handle._memory
    return None


@cache
def _transport_class(binding: str, name: str) -> Any:
    return getattr(import_module(binding), name)


def _transport_for_url(binding: str, name: str, original: Any, client: Any, url: Any) -> Any:
    inner = original(url)
    if latest := _latest():
        return _transport_class(binding, name)._for_everyone(inner, *latest, client)
    return inner


def _make_request(original: Any, client: Any, *args: Any, **named: Any) -> Any:
    if client.meta.service_model.service_name.startswith("bedrock"):
        from wholestream._client.boto.hooks import put_under_wrap_all

        put_under_wrap_all(client, _latest)
    return original(*args, **named)


def _use_aiohttp(original: Any, client: Any) -> bool:
    from wholestream._client import google

    # A client that is being made must still prepare for aiohttp, which it will use again after `undo`.
    is_prepared = hasattr(client, "_async_client_session_request_args")
    return bool(original()) and not (is_prepared and google.may_leave_aiohttp(client))

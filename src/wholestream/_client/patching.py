"""Replace a method of another library's class, in a process where tracers replace it too, before or after us.

OpenTelemetry and AWS X-Ray wrap a method with wrapt. To undo that, they take off the outermost wrapper, whoever owns
it. So ours goes underneath all of theirs, and has no `__wrapped__` by which they could mistake it for one.
"""

from collections.abc import Callable
from typing import Any

import wrapt

Wrapper = Callable[..., Any]  # takes the bound method that it stands for, its instance, and the call's arguments


class Patch:
    """One method, replaced until `undo`."""

    def __init__(self, owner: type, name: str, wrapper: Wrapper) -> None:
        self._owner = owner
        self._name = name
        self._is_active = True
        tracer = self._innermost_tracer()
        self._original = tracer.__wrapped__ if tracer is not None else vars(owner)[name]

        def method(instance: Any, /, *args: Any, **named: Any) -> Any:
            original = self._original.__get__(instance, type(instance))
            if self._is_active:
                return wrapper(original, instance, *args, **named)
            return original(*args, **named)

        self._method = method
        self._put(method, tracer)

    def undo(self) -> None:
        """If someone has wrapped ours in a way that cannot be opened, it stays there and does nothing."""
        self._is_active = False
        tracer = self._innermost_tracer()
        current = tracer.__wrapped__ if tracer is not None else vars(self._owner).get(self._name)
        if current is self._method:
            self._put(self._original, tracer)

    def _innermost_tracer(self) -> Any:
        tracer = None
        method = vars(self._owner).get(self._name)
        while isinstance(method, wrapt.FunctionWrapper):
            tracer = method
            method = method.__wrapped__
        return tracer

    def _put(self, method: Any, tracer: Any) -> None:
        if tracer is None:
            setattr(self._owner, self._name, method)
        else:
            tracer.__wrapped__ = method

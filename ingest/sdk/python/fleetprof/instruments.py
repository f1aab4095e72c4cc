"""Counters, and slices as decorators. Both work from any thread, never block, and do nothing without a session."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from . import _native


class Counter:
    """Equal names are the same counter. Its values are floats."""

    __slots__ = ("_handle",)

    def __init__(self, name: str, unit: str = "") -> None:
        self._handle = _native.find_counter(name, unit)

    def set(self, value: float) -> None:
        _native.set_counter(self._handle, value)


def _decorate(model: _native.Slice, function: Callable[..., Any]) -> Callable[..., Any]:
    """A call of a coroutine or a generator returns at once, so their slices last until they are done."""
    again = model.again

    def plain(*arguments: Any, **keywords: Any) -> Any:
        with again():
            return function(*arguments, **keywords)

    async def awaiting(*arguments: Any, **keywords: Any) -> Any:
        with again():
            return await function(*arguments, **keywords)

    def yielding(*arguments: Any, **keywords: Any) -> Any:
        with again():
            return (yield from function(*arguments, **keywords))

    if inspect.isasyncgenfunction(function):
        raise TypeError("put `with fleetprof.slice(...)` inside an asynchronous generator")
    if inspect.iscoroutinefunction(function):
        return functools.wraps(function)(awaiting)
    return functools.wraps(function)(yielding if inspect.isgeneratorfunction(function) else plain)


_native.set_decorator(_decorate)

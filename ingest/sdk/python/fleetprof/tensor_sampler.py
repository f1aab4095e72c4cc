"""Samples the tensors that operators make, and tells which stacks' tensors stay. It works for any kind of device."""

from __future__ import annotations

import collections
import math
import os
import random
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch  # type: ignore[import]
from torch.multiprocessing.reductions import StorageWeakRef  # type: ignore[import]
from torch.utils._python_dispatch import TorchDispatchMode  # type: ignore[import]

from . import _native, session

# One allocation is sampled for so many bytes, on average.
_MEAN_BYTES = 512 * 1024
_MOST_FRAMES = 128
_MOST_LIVE = 200_000
_Stack = tuple[tuple[bytes, bytes, int], ...]
# Their frames only lead here.
_DISPATCH_FILES = tuple(os.path.join(os.path.dirname(torch.__file__), name) for name in ("_dynamo", "_compile.py"))


def _tensors(values: Any) -> Iterator[Any]:
    for value in values if isinstance(values, (list, tuple)) else [values]:
        if isinstance(value, (list, tuple)):
            yield from _tensors(value)
        elif type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided and not value.is_meta:
            yield value


def _stack_from(frame: FrameType | None) -> _Stack:
    frames: list[tuple[bytes, bytes, int]] = []
    while frame is not None and len(frames) < _MOST_FRAMES:
        code = frame.f_code
        if frames or not (code.co_filename == __file__ or code.co_filename.startswith(_DISPATCH_FILES)):
            name = getattr(code, "co_qualname", code.co_name)
            frames.append((os.fsencode(name), os.fsencode(code.co_filename), frame.f_lineno or 0))
        frame = frame.f_back
    return tuple(frames)


class _Sampler(TorchDispatchMode):  # type: ignore[misc]
    # Without these two, torch.cond would fail, and torch.compile compile nothing.
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __init__(self) -> None:
        super().__init__()
        self.forget()

    def forget(self) -> None:
        # Its own, so that the job's seeded numbers stay as they are.
        self._random = random.Random()
        self._bytes_to_next = self._random.expovariate(1 / _MEAN_BYTES)
        # Operators only append, and so wait for no lock.
        self._sampled: collections.deque[tuple[Any, _Stack, int]] = collections.deque(maxlen=_MOST_LIVE)
        self._live: dict[int, tuple[Any, _Stack, int]] = {}
        self._stacks: dict[_Stack, _Stack] = {}
        self._reporting = threading.Lock()

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        result = operator(*arguments, **(keywords or {}))
        for tensor in _tensors(result):
            storage = tensor.untyped_storage()
            size = storage.nbytes()
            self._bytes_to_next -= size
            if self._bytes_to_next > 0 or size == 0:
                continue
            self._bytes_to_next = self._random.expovariate(1 / _MEAN_BYTES)
            # torch.tensor() makes its tensor itself, and passes it through an operator.
            inputs = (
                [] if operator is torch.ops.aten.lift_fresh.default else [arguments, list((keywords or {}).values())]
            )
            if session.is_running() and all(
                given.untyped_storage()._cdata != storage._cdata for given in _tensors(inputs)
            ):
                stands_for = round(size / -math.expm1(-size / _MEAN_BYTES))
                self._sampled.append((StorageWeakRef(storage), _stack_from(sys._getframe()), stands_for))
        return result

    def report(self) -> None:
        """Sends by how much each stack's tensors have grown or shrunk since the last time."""
        with self._reporting:
            changes: collections.Counter[_Stack] = collections.Counter()
            for key in [key for key, (reference, _, _) in self._live.items() if reference.expired()]:
                _, stack, size = self._live.pop(key)
                changes[stack] -= size
            for _ in range(len(self._sampled)):
                reference, stack, size = self._sampled.popleft()
                if not reference.expired() and reference.cdata not in self._live and len(self._live) < _MOST_LIVE:
                    self._live[reference.cdata] = reference, self._stacks.setdefault(stack, stack), size
                    changes[stack] += size
            for stack, change in changes.items():
                if change:
                    _native.report_stack("tensor_growth", "bytes", stack, change)


_sampler: _Sampler | None = None


def start() -> None:
    global _sampler
    if _sampler is None:
        _sampler = _Sampler()
        _sampler.__enter__()
        session.before_flush.append(_sampler.report)
        os.register_at_fork(after_in_child=_sampler.forget)

"""Records a PyTorch job's steps, and what its allocators hold."""

from __future__ import annotations

import ctypes
import importlib
import os
import threading
import time
from collections.abc import Iterator
from typing import Any

from . import _native, session
from .instruments import Counter

_INTERVAL_SECONDS = 1.0
_watching_in: int | None = None


class _MallocInfo(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = [
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()
    ]


def _allocator_bytes(torch: Any) -> Iterator[tuple[str, int, int]]:
    """Where, how much is allocated, and how much is reserved."""
    # PyTorch has no allocator of its own for the CPU.
    if mallinfo := getattr(ctypes.CDLL(None), "mallinfo2", None):
        mallinfo.restype = _MallocInfo
        heap = mallinfo()
        yield "cpu", heap.uordblks + heap.hblkhd, heap.arena + heap.hblkhd
    # Asking must not be what starts CUDA, or takes a GPU that the job does not use.
    for index in range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0):
        if reserved := torch.cuda.memory_reserved(index):
            yield f"cuda{index}", torch.cuda.memory_allocated(index), reserved


def _sample_allocators(torch: Any) -> None:
    for place, allocated, reserved in _allocator_bytes(torch):
        Counter(f"torch.{place}.allocated", "bytes").set(allocated)
        Counter(f"torch.{place}.reserved", "bytes").set(reserved)


class _Steps:
    """A step lasts from one call of its optimizer's step() to the next."""

    def __init__(self) -> None:
        self._optimizer_began = 0
        # By optimizer: when its last step ended, and how many there were.
        self._last: dict[int, tuple[int, int]] = {}

    def before(self, *_: object) -> None:
        self._optimizer_began = _native.now()

    def after(self, optimizer: object, *_: object) -> None:
        end = _native.now()
        began, count = self._last.get(id(optimizer), (self._optimizer_began, 0))
        self._last[id(optimizer)] = end, count + 1
        _native.record("optimizer", self._optimizer_began, end, count)
        _native.record("step", began, end, count)


def _follow() -> None:
    while True:
        time.sleep(_INTERVAL_SECONDS)
        for hand_over in session.before_flush if session.is_running() else []:
            hand_over()


def watch_torch(*, allocations: bool = False, **options: Any) -> None:
    """Starts a session with `options` unless one runs, and from then on records each optimizer's steps, and the
    allocators' bytes once a second.

    With `allocations`, it also samples the tensors that this thread and its backward passes make, with their stacks.
    That adds some microseconds to each operator.
    """
    global _watching_in
    torch = importlib.import_module("torch")
    if not session.is_running():
        session.start(**options)
    # A child of fork() has the hooks, but not the thread.
    if _watching_in is None:
        hooks, steps = importlib.import_module("torch.optim.optimizer"), _Steps()
        hooks.register_optimizer_step_pre_hook(steps.before)
        hooks.register_optimizer_step_post_hook(steps.after)
        session.before_flush.append(lambda: _sample_allocators(torch))
    if allocations:
        importlib.import_module(".tensor_sampler", __package__).start()
    if _watching_in != os.getpid():
        _watching_in = os.getpid()
        threading.Thread(target=_follow, name="fleetprof", daemon=True).start()

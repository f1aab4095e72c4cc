"""Puts a program's counters and slices on its machine's timeline.

fleetprof.start()
with fleetprof.slice("load batch"):
    ...
fleetprof.Counter("queue.depth").set(len(queue))
"""

from ._native import Slice, dropped, now, record, slice
from .instruments import Counter
from .session import Delayed, Error, flush, start, stop
from .torch_watch import watch_torch

__all__ = [
    "Counter",
    "Delayed",
    "Error",
    "Slice",
    "dropped",
    "flush",
    "now",
    "record",
    "slice",
    "start",
    "stop",
    "watch_torch",
]

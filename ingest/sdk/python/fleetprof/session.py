"""The process's one session."""

from __future__ import annotations

import atexit
import os
import sys
import warnings
from collections.abc import Callable, Mapping

from . import _native

_DELAYED = 3
# Of the process that started it, since a child of fork() has none running.
_running_in: int | None = None
# Called before a flush or a stop, to hand over what they hold.
before_flush: list[Callable[[], None]] = []


class Error(RuntimeError):
    """Nothing was done, or data was lost."""


class Delayed(Error):
    """The data was taken, but the server has not acknowledged it yet."""


def _check(code: int, reason: bytes) -> None:
    if code != 0:
        raise (Delayed if code == _DELAYED else Error)(reason.decode(errors="replace"))


def is_running() -> bool:
    return _running_in == os.getpid()


def start(
    *, labels: Mapping[str, object] | None = None, kafka: Mapping[str, object] | None = None, **options: object
) -> None:
    """Begins to send, from a thread of its own, until `stop` or the program's end. The server need not be up.

    The options are url, brokers or file; device, name, token_file, ca_file and the others of fleetprof/sdk_c.h.
    """
    global _running_in
    script = os.path.splitext(os.path.basename(sys.argv[0] if sys.argv else ""))[0]
    pairs = {key: value for key, value in options.items() if value is not None}
    if script.isprintable() and script[:1].isalnum():
        pairs.setdefault("name", script.replace("@", "_"))
    for prefix, more in (("label", labels), ("kafka", kafka)):
        pairs.update({f"{prefix}.{key}": value for key, value in (more or {}).items()})
    _check(*_native.start(*(os.fsencode(f"{key}={value}") for key, value in pairs.items())))
    _running_in = os.getpid()
    # Its children end without the hooks of atexit.
    if children := sys.modules.get("multiprocessing.util"):
        children.Finalize(None, _stop_at_exit, exitpriority=0)


def flush() -> None:
    """Waits until the server has all that was recorded."""
    for hand_over in before_flush if is_running() else []:
        hand_over()
    _check(*_native.flush())


def stop() -> None:
    """Sends what is left. Without a session it does nothing."""
    global _running_in
    for hand_over in before_flush if is_running() else []:
        hand_over()
    _running_in = None
    _check(*_native.stop())


@atexit.register
def _stop_at_exit() -> None:
    try:
        stop()
    except Error as error:
        warnings.warn(f"fleetprof: {error}")

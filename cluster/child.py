"""Runs whatever talks to Ray in a child process, because Ray ends any process whose cluster has gone."""

import io
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from ..config.errors import BadInput, RunFailure
from .restarts import Lost

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Link:
    """How running work reaches its user."""

    tell: Callable[[str], None]
    show: Callable[[Any], None]
    stopping: Callable[[], bool]


def run_in_child(work: Callable[[Link], None], link: Link) -> None:
    """Like `work(link)`, with its output and errors brought back here. Raises `Lost` if the child vanishes."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=_serve, args=(work, theirs, ours))
    child.start()
    theirs.close()
    asked_to_stop = False
    try:
        while True:
            try:
                if link.stopping() and not asked_to_stop:
                    asked_to_stop = True
                    ours.send("stop")
                if not ours.poll(POLL_SECONDS):
                    continue
                kind, value = ours.recv()
            except (EOFError, OSError):
                raise Lost("The connection to Ray was lost.") from None
            if kind == "end":
                break
            {"tell": link.tell, "show": link.show, "out": sys.stdout.write, "err": sys.stderr.write}[kind](value)
    finally:
        child.kill()
        child.join()
        ours.close()
    if value is not None:
        raise value


def _serve(work: Callable[[Link], None], pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()
    for number in (signal.SIGINT, signal.SIGTERM):  # the parent decides when to stop
        signal.signal(number, lambda *_: None)
    stop, sending = threading.Event(), threading.RLock()

    def send(kind: str, value: Any) -> None:
        with sending:
            pipe.send((kind, value))

    def listen() -> None:
        with suppress(EOFError, OSError):
            while pipe.recv():
                stop.set()
        os._exit(1)  # the parent has died

    threading.Thread(target=listen, daemon=True).start()
    sys.stdout, sys.stderr = _Forwarded(partial(send, "out")), _Forwarded(partial(send, "err"))
    try:
        work(Link(partial(send, "tell"), partial(send, "show"), stop.is_set))
    except (BadInput, RunFailure, OSError) as error:
        send("end", error)
    except Exception:
        send("end", RunFailure(f"The driver failed.\n{traceback.format_exc()}"))
    else:
        send("end", None)


class _Forwarded(io.TextIOBase):
    """Text for the parent to print, so that it does not cut through the live display."""

    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send

    def write(self, text: str) -> int:
        self._send(text)
        return len(text)

"""Runs whatever talks to Ray in a child process, because Ray ends any process whose cluster has gone."""

import io
import math
import multiprocessing
import os
import signal
import socket
import struct
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import psutil

from ...config.errors import BadInput, RunFailure
from .restarts import Lost
from .silence import FROZEN_SECONDS, Silence

POLL_SECONDS = 0.1
BEAT_SECONDS = 1.0
TIDY_SECONDS = 15  # Ray's shutdown waits for ever on a process that has frozen


@dataclass(frozen=True)
class Link:
    """How running work reaches its user."""

    tell: Callable[[str], None]
    show: Callable[[Any], None]
    stopping: Callable[[], bool]
    ending: Callable[[Exception | None], None] = lambda _: None  # says how it has ended, before it tidies up
    logged: Callable[[tuple[str, list[dict[str, Any]]]], None] = lambda _: None  # a log's name, and its new rows


def run_in_child(work: Callable[[Link], None], link: Link) -> None:
    """Like `work(link)`, with its output and errors brought back here. Raises `Lost` if the child dies or freezes."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=_serve, args=(work, theirs, ours))
    child.start()
    theirs.close()
    try:
        with socket.socket(fileno=os.dup(ours.fileno())) as line:  # it may freeze half-way through a message
            line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", FROZEN_SECONDS, 0))
        error = _relay(ours, psutil.Process(child.pid), link)
    finally:
        child.kill()
        child.join()
        ours.close()
    if error is not None:
        raise error


def _relay(pipe: Connection, child: psutil.Process, link: Link) -> Exception | None:
    """Pass on what the child says, until it has ended. Returns its error."""
    outcome: Exception | None = Lost("The connection to Ray was lost.")
    silence, tidy_by, asked_to_stop = Silence(), math.inf, False
    while time.monotonic() < tidy_by:
        try:
            if link.stopping() and not asked_to_stop:
                asked_to_stop = True
                with suppress(OSError):  # its last words may still be unread
                    pipe.send("stop")
            kind, value = pipe.recv() if pipe.poll(POLL_SECONDS) else (None, None)
            # Loading a library from a slow disk holds up every thread, the beat's too.
            if kind or child.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
                silence.end()
        except (EOFError, OSError):
            break
        if kind == "end":
            return value
        if kind == "ending":
            outcome, tidy_by = value, time.monotonic() + TIDY_SECONDS
        elif kind not in (None, "beat"):
            heard: dict[str, Callable[[Any], object]] = {"tell": link.tell, "show": link.show, "logged": link.logged}
            heard |= {"out": sys.stdout.write, "err": sys.stderr.write}
            heard[kind](value)
        elif tidy_by == math.inf and silence.means_frozen(hurried=asked_to_stop):
            return Lost(f"The process that talks to Ray has been frozen for {silence.seconds:.0f} s.")
    return outcome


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

    def beat() -> None:
        with suppress(OSError):
            while True:
                time.sleep(BEAT_SECONDS)
                send("beat", None)

    for chore in (listen, beat):
        threading.Thread(target=chore, daemon=True).start()
    sys.stdout, sys.stderr = _Forwarded(partial(send, "out")), _Forwarded(partial(send, "err"))
    try:
        tell, show, logged = (partial(send, kind) for kind in ("tell", "show", "logged"))
        work(Link(tell, show, stop.is_set, lambda why: send("ending", _plain(why)), logged))
    except Exception as error:
        send("end", _plain(error))
    else:
        send("end", None)


def _plain(error: Exception | None) -> Exception | None:
    """The error in a form that the parent can unpickle and show."""
    if error is None or isinstance(error, BadInput | RunFailure | OSError):
        return error
    return RunFailure(f"The driver failed.\n{''.join(traceback.format_exception(error))}")


class _Forwarded(io.TextIOBase):
    """Text for the parent to print, so that it does not cut through the live display."""

    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send

    def write(self, text: str) -> int:
        self._send(text)
        return len(text)

"""Answers the frames that come on descriptor 0."""

from __future__ import annotations

import json
import os
import select
import signal
import struct
import traceback
from typing import Any

from .episodes import Episodes
from .generators import redirect_random
from .wrappers import Unfit


def start_watchdog() -> int:
    """Kills this process group once nobody holds the other end of standard output."""
    watchdog = os.fork()
    if watchdog == 0:
        os.close(0)
        os.close(2)
        lifeline = select.poll()
        lifeline.register(1, select.POLLERR | select.POLLHUP)
        lifeline.poll()
        os.killpg(0, signal.SIGKILL)
    return watchdog


def explain(error: Exception) -> str:
    """The traceback of the user's code, without ours."""
    if isinstance(error, Unfit):
        return str(error)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != "<quickpaw>"]
    lines = ["Traceback (most recent call last):\n", *traceback.format_list(frames)] if frames else []
    shown = "".join(lines + traceback.format_exception_only(type(error), error)).rstrip()
    return f"Python raised an exception\n{shown}"


class Worker:
    def __init__(self) -> None:
        self.reader = os.fdopen(os.dup(0), "rb")
        self.writer = os.fdopen(os.dup(0), "wb")
        # What the environment prints goes to standard error, and what it reads is empty.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.episodes: Episodes | None = None
        self.warnings: set[str] = set()

    def send(self, kind: bytes, body: bytes) -> None:
        self.writer.write(struct.pack("<I", 1 + len(body)) + kind + body)
        self.writer.flush()

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.add(warning)
            self.send(b"W", warning.encode(errors="replace"))

    def answer(self, kind: bytes, body: bytes) -> bytes:
        if self.episodes is None:
            self.episodes = Episodes(json.loads(body), self.warn)
            return json.dumps(self.episodes.describe()).encode()
        self.episodes.busy = None
        if kind == b"S":
            return self.episodes.step(body)
        request = json.loads(body)
        if kind == b"R":
            return b"".join(map(self.episodes.reset, request))
        if kind == b"P":
            return self.episodes.picture(request)
        found: Any = self.episodes.values(request) if kind == b"T" else self.episodes.info(request)
        return json.dumps(found).encode()

    def serve(self) -> None:
        for head in iter(lambda: self.reader.read(5), b""):
            body = self.reader.read(struct.unpack("<I", head[:4])[0] - 1)
            try:
                self.send(b"K", self.answer(head[4:], body))
            except Exception as error:  # noqa: BLE001 (whatever the environment raises is reported)
                slot = self.episodes.busy if self.episodes else None
                message = explain(error).encode(errors="replace").decode()
                self.send(b"E", json.dumps({"slot": slot, "message": message}).encode())
        if self.episodes:
            self.episodes.close()


def main() -> None:
    watchdog = start_watchdog()
    redirect_random()
    Worker().serve()
    # Anything that the environment started ends with us. The watchdog is first, so that we can reap it.
    os.kill(watchdog, signal.SIGKILL)
    os.waitpid(watchdog, 0)
    os.killpg(0, signal.SIGKILL)

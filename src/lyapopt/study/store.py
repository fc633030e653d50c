"""Finished runs by key: in memory, and with `out`, on disk too."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from lyapopt.study.folder import Arrays, Folder

# Each part waits for this share of the time so far, within these bounds: a crash costs little, and files stay few.
WAIT_SHARE, SHORTEST_WAIT, LONGEST_WAIT = 0.01, 0.25, 30.0


@contextmanager
def recording(
    folder: Folder | None, done: dict[Any, Any], pack: Callable[[Mapping[Any, Any]], Arrays]
) -> Iterator[Callable[[Any, Any], None]]:
    """Yields `add(key, run)`, which puts a run in `done`. On the way out, for any reason, all of them are written."""
    if folder is None:
        yield done.__setitem__
        return
    folder.save_manifest()
    folder.set_damaged_parts_aside()
    writer = _Writer(folder, pack)

    def add(key: Any, run: Any) -> None:
        done[key] = run
        writer.waiting.append((key, run))
        if writer.error:
            raise writer.error

    writer.start()
    try:
        yield add
    finally:
        writer.closing.set()
        writer.join()
        writer.flush()


class _Writer(threading.Thread):
    """On its own clock, so that a finished run never waits on a slow one after it."""

    def __init__(self, folder: Folder, pack: Callable[[Mapping[Any, Any]], Arrays]) -> None:
        super().__init__(name="lyapopt-writer", daemon=True)
        self.folder, self.pack = folder, pack
        self.waiting: deque[tuple[Any, Any]] = deque()
        self.closing = threading.Event()
        self.error: Exception | None = None

    def run(self) -> None:
        began = written = time.monotonic()
        while not self.closing.wait(SHORTEST_WAIT):
            now = time.monotonic()
            if self.waiting and now - written >= min(WAIT_SHARE * (now - began), LONGEST_WAIT):
                try:
                    self.flush()
                except Exception as error:
                    self.error = error
                    return
                written = now

    def flush(self) -> None:
        if runs := self.waiting.copy():
            self.folder.add_part(self.pack(dict(runs)))
            for _ in runs:
                self.waiting.popleft()

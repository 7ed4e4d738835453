"""The extension's SQL functions, as methods."""

import json
import os
import re
import sqlite3
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self, Unpack, cast

from ._types import Code, Error, Event, LineOptions, Result, Status

# Python handles Ctrl-C only between two calls of SQLite, so no call waits longer than this.
_WAIT_MS = 100


def library_path() -> str:
    """Returns the path of the extension, for a driver other than sqlite3."""
    suffix = {"win32": "dll", "darwin": "dylib"}.get(sys.platform, "so")
    return str(Path(__file__).with_name(f"libsatchel.{suffix}"))


def connect(path: str | os.PathLike[str], **options: Any) -> "Node":
    """Opens a database with foreign keys on, and loads Satchel. The options are those of sqlite3.connect.

    By default a transaction takes the write lock at once, and waits up to a minute for it.
    """
    options = {"timeout": 60, "isolation_level": "IMMEDIATE", **options}
    db = sqlite3.connect(path, **options)
    try:
        db.execute("PRAGMA foreign_keys = ON")
        return load(db)
    except BaseException:
        db.close()
        raise


def load(db: sqlite3.Connection) -> "Node":
    """Loads Satchel into a connection, which then marks each commit. Call it once for each connection."""
    if not hasattr(db, "enable_load_extension"):
        raise Error("host", "this Python was built without SQLite extensions; use Debian's, Homebrew's or conda's")
    db.enable_load_extension(True)
    try:
        with _coded_errors():
            db.load_extension(library_path())
    finally:
        db.enable_load_extension(False)
    return Node(db)


@contextmanager
def _coded_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        found = re.search(r"satchel: ([a-z_]+): (.*)", str(error), re.DOTALL)
        if not found:
            raise
        raise Error(cast(Code, found[1]), found[2]) from error


class Node:
    """A connection that has Satchel loaded. A `with` block closes it at the end."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        # The unread events of each job that is running. The lock guards them.
        self._events: dict[int, deque[Any]] = {}
        self._lock = threading.Lock()

    def join(
        self, ticket: str, *, adopt: bool = False, on_event: Callable[[Event], object] | None = None,
        **line: Unpack[LineOptions],
    ) -> Status:
        """Makes the database a node, and fills it. If it is cut off, call it again with the same ticket."""
        job = self._start("satchel_join(?, ?)", ticket, json.dumps({"background": True, "adopt": adopt, **line}))
        return cast(Status, self._finish(job, on_event))

    def sync(
        self, *, wait: bool = False, only: Literal["precomms", "comms", "postcomms"] | None = None,
        on_event: Callable[[Event], object] | None = None, **line: Unpack[LineOptions],
    ) -> Result:
        """Syncs once or, with wait, until the hub has answered all that was sent.

        An exception cancels it, whether that comes from on_event or from Ctrl-C.
        """
        job = self._start("satchel_sync(?)", json.dumps({"background": True, "wait": wait, "only": only or "", **line}))
        return cast(Result, self._finish(job, on_event))

    def watch(
        self, *, schedule: str = "", live: bool = False, on_commit: bool = False, wait: bool = False,
        **line: Unpack[LineOptions],
    ) -> "Watch":
        """Starts to sync in the background, as `satchel watch` does."""
        options = {"schedule": schedule, "live": live, "on_commit": on_commit, "wait": wait, **line}
        return Watch(self, self._start("satchel_watch(?)", json.dumps(options)))

    def status(self) -> Status:
        """Returns the state of the node."""
        return cast(Status, json.loads(self._select("satchel_status()")))

    def close(self) -> None:
        """Stops what is running, and closes the connection without a commit."""
        self.db.close()
        self._events.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _select(self, call: str, *arguments: object) -> Any:
        cursor = self.db.cursor()
        cursor.row_factory = None
        with _coded_errors():
            return cursor.execute(f"SELECT {call}", arguments).fetchall()[0][0]

    def _start(self, call: str, *arguments: object) -> int:
        with self._lock:
            job: int = self._select(call, *arguments)
            self._events[job] = deque()
        return job

    def _stop(self, job: int) -> None:
        if self._events.pop(job, None) is not None:
            self._select("satchel_stop(?)", job)

    def _next_event(self, job: int, wait_ms: int) -> Any:
        """Returns a job's next event, or None if none comes in that time. If the job has failed, it raises that."""
        with self._lock:
            unread = self._events.get(job, deque())
            if not unread:
                self._fetch_events(wait_ms)
            event = unread.popleft() if unread else None
        if event and event["event"] == "done":
            self._events.pop(job, None)
            if "error" in event:
                raise Error(event["error"]["code"], event["error"]["message"])
        return event

    def _fetch_events(self, wait_ms: int) -> None:
        for event in json.loads(self._select("satchel_events(?)", wait_ms)):
            unread = self._events.get(event.pop("job"))
            if unread is not None:
                unread.append(event)

    def _finish(self, job: int, on_event: Callable[[Event], object] | None) -> object:
        try:
            while True:
                event = self._next_event(job, _WAIT_MS)
                if event and event["event"] == "done":
                    return event["result"]
                if event and on_event:
                    on_event(event)
        finally:
            self._stop(job)


class Watch:
    """Syncing in the background, until `stop` or the end of a `with` block.

    It runs whether or not its events are read. If it cannot go on, as at a revoked node, reading them raises Error.
    """

    def __init__(self, node: Node, job: int) -> None:
        self._node = node
        self._job = job

    def poll(self) -> Iterator[Event]:
        """Yields the events that have come, without waiting for more."""
        while event := self._next(0):
            yield event

    def __iter__(self) -> Iterator[Event]:
        """Yields events as they come, until the watch is stopped."""
        while self._is_running():
            if event := self._next(_WAIT_MS):
                yield event

    def stop(self) -> None:
        """Ends the watch, and cancels a sync that is running."""
        self._node._stop(self._job)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _is_running(self) -> bool:
        return self._job in self._node._events

    def _next(self, wait_ms: int) -> Event | None:
        if not self._is_running():
            return None
        event = self._node._next_event(self._job, wait_ms)
        return event if event and event["event"] != "done" else None

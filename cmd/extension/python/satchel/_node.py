"""The extension's SQL functions, as methods."""

import json
import os
import re
import sqlite3
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
    """Loads Satchel into a connection, which then marks each commit."""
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


def _select(db: sqlite3.Connection, call: str, *arguments: object) -> Any:
    cursor = db.cursor()
    cursor.row_factory = None
    with _coded_errors():
        return cursor.execute(f"SELECT {call}", arguments).fetchall()[0][0]


def _is_open(db: sqlite3.Connection) -> bool:
    try:
        db.in_transaction
    except sqlite3.ProgrammingError:
        return False
    return True


class Node:
    """A connection that has Satchel loaded. A `with` block closes it at the end."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def join(
        self, ticket: str, *, adopt: bool = False, on_event: Callable[[Event], object] | None = None,
        **line: Unpack[LineOptions],
    ) -> Status:
        """Makes the database a node, and fills it. If it is cut off, call it again with the same ticket."""
        job = self._start("satchel_join(?, ?)", ticket, background=True, adopt=adopt, **line)
        return cast(Status, job.finish(on_event))

    def sync(
        self, *, wait: bool = False, only: Literal["precomms", "comms", "postcomms"] | None = None,
        on_event: Callable[[Event], object] | None = None, **line: Unpack[LineOptions],
    ) -> Result:
        """Syncs once or, with wait, until the hub has answered all that was sent.

        An exception cancels it, whether that comes from on_event or from Ctrl-C.
        """
        job = self._start("satchel_sync(?)", background=True, wait=wait, only=only, **line)
        return cast(Result, job.finish(on_event))

    def watch(
        self, *, schedule: str = "", live: bool = False, on_commit: bool = False, wait: bool = False,
        **line: Unpack[LineOptions],
    ) -> "Watch":
        """Starts to sync in the background, as `satchel watch` does."""
        options = {"schedule": schedule, "live": live, "on_commit": on_commit, "wait": wait, **line}
        return Watch(self._start("satchel_watch(?)", **options))

    def status(self) -> Status:
        """Returns the state of the node."""
        return cast(Status, json.loads(_select(self.db, "satchel_status()")))

    def close(self) -> None:
        """Stops what is running, and closes the connection without a commit."""
        # SQLite puts off a close, and so the end of the jobs, for as long as any cursor has a statement.
        with suppress(Error, sqlite3.Error):
            _select(self.db, "satchel_stop()")
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, call: str, *arguments: object, **options: object) -> "_Job":
        return _Job(self.db, _select(self.db, call, *arguments, json.dumps(options, default=os.fspath)))


class _Job:
    """A join, a sync or a watch that runs in the extension."""

    def __init__(self, db: sqlite3.Connection, number: int) -> None:
        self._db = db
        self._number = number
        self._unread: deque[Any] = deque()
        self._ended = False

    def is_running(self) -> bool:
        return not self._ended and _is_open(self._db)

    def next_event(self, wait_ms: int) -> Any:
        """Returns the next event, or None if none comes in that time. If the job has failed, it raises that."""
        if not self._unread:
            self._fetch_events(wait_ms)
        if self._ended or not self._unread:
            return None
        event = self._unread.popleft()
        del event["job"]
        if event["event"] == "done":
            self._ended = True
            if "error" in event:
                raise Error(event["error"]["code"], event["error"]["message"])
        return event

    def _fetch_events(self, wait_ms: int) -> None:
        try:
            self._unread += json.loads(_select(self._db, "satchel_events(?, ?)", wait_ms, self._number))
        except (Error, sqlite3.Error):
            if self.is_running():  # else another thread has stopped the job meanwhile
                raise

    def finish(self, on_event: Callable[[Event], object] | None) -> object:
        """Returns the result. An exception stops the job."""
        try:
            while self.is_running():
                event = self.next_event(_WAIT_MS)
                if event and event["event"] == "done":
                    return event["result"]
                if event and on_event:
                    on_event(event)
            raise Error("canceled", "the connection is closed")
        finally:
            self.stop()

    def stop(self) -> None:
        if self.is_running():
            _select(self._db, "satchel_stop(?)", self._number)
            self._ended = True
            self._fetch_events(0)  # else they would stay in the connection's queue


class Watch:
    """Syncing in the background, until `stop` or the end of a `with` block.

    It runs whether or not its events are read. If it cannot go on, as at a revoked node, reading them raises Error.
    """

    def __init__(self, job: _Job) -> None:
        self._job = job

    def poll(self) -> Iterator[Event]:
        """Yields the events that have come, without waiting for more."""
        while event := self._next(0):
            yield event

    def __iter__(self) -> Iterator[Event]:
        """Yields events as they come, until the watch is stopped."""
        while self._job.is_running():
            if event := self._next(_WAIT_MS):
                yield event

    def stop(self) -> None:
        """Ends the watch, and cancels a sync that is running."""
        self._job.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _next(self, wait_ms: int) -> Event | None:
        event = self._job.next_event(wait_ms) if self._job.is_running() else None
        return event if event and event["event"] != "done" else None

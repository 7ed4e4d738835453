"""Satchel for Python: a SQLite database that syncs with its hub.

`connect` opens a database, and `load` takes a connection that the application has opened.
Both return a `Node`. All the work is done by the SQLite extension that comes with this package.
"""

from ._node import Node, Watch, connect, library_path, load
from ._types import Code, Error, Event, LineOptions, Result, Status

__all__ = [
    "Code", "Error", "Event", "LineOptions", "Node", "Result", "Status", "Watch", "connect", "library_path", "load",
]

"""What the extension takes and returns. The names are those of its JSON."""

from os import PathLike
from typing import Literal, NotRequired, TypeAlias, TypedDict

Code: TypeAlias = Literal[
    "offline", "paused", "unadmitted", "revoked", "ticket", "schema", "timeout", "canceled", "busy", "not_node",
    "misuse", "in_transaction", "read_only", "no_file", "forked", "host", "internal", "failed",
]


class Error(Exception):
    """A failure of Satchel. Its message may change between releases, and its code does not."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code: Code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class LineOptions(TypedDict, total=False):
    """How to reach the hub, as with the command's flags. A time-out is text, such as "90s"."""

    via: str | PathLike[str]
    timeout: str
    ca: str | PathLike[str]
    cert: str | PathLike[str]
    key: str | PathLike[str]


class Result(TypedDict):
    """What a sync did."""

    packed: int
    files_sent: int
    bytes_sent: int
    files_received: int
    bytes_received: int
    cycles: int
    changes: int
    verdicts: int
    rejects: int
    tables: list[str]
    refreshed: NotRequired[bool]


class Status(TypedDict):
    """The state of a node, as `satchel status --json` prints it."""

    node: str
    via: str
    urls: NotRequired[list[str]]
    state: Literal["active", "paused", "revoked", "waiting"]
    filled: bool
    cycle: int
    last_sync: NotRequired[str]
    schema: int
    hold: NotRequired[int]
    offered_schema: NotRequired[int]
    pending: int
    unpacked: int
    unfit: int
    provisional: int
    waiting: int
    rejects: int
    refused: int
    refusal: NotRequired[str]
    keys: dict[str, int]
    problem: NotRequired[str]
    release: str
    hub_format: int


class Failure(TypedDict):
    code: Code
    message: str


class Progress(TypedDict):
    """How many bytes have moved, of the total known so far."""

    event: Literal["progress"]
    done: int
    total: int


class Changed(TypedDict):
    """The tables that a sync has written to."""

    event: Literal["changed"]
    tables: list[str]


class Warned(TypedDict):
    """A problem that Satchel recovers from by itself."""

    event: Literal["warning"]
    message: str


class Synced(TypedDict):
    """How one sync of a watch ended."""

    event: Literal["synced"]
    result: Result
    error: NotRequired[Failure]


Event: TypeAlias = Progress | Changed | Warned | Synced

"""The audit record as its readers see it: `GET /audit` gives a Page."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

PATH, ROLES_PATH = "/audit", "/audit/roles"


class Entry(NamedTuple):
    number: int  # Rises by one with each request.
    time: float
    user: str
    impersonator: str
    verb: str
    group: str
    resource: str  # Empty for a request that has only a `path`.
    subresource: str
    namespace: str
    name: str
    path: str  # Never with its query.
    code: int
    reason: str  # Of a failure.
    denial: str  # What authentication, authorization or admission said, if one of them refused the request.
    dry_run: bool


class Page(NamedTuple):
    entries: Sequence[Entry]  # The oldest first.
    last: int  # The `after` with which to ask for what follows.
    has_gap: bool  # Whether entries that were asked for may have been dropped to make room.

    @classmethod
    def from_json(cls, reply: Mapping[str, Any]) -> Self:
        return cls([Entry(**entry) for entry in reply["entries"]], reply["last"], reply["has_gap"])

    def as_json(self) -> dict[str, Any]:
        return {**self._asdict(), "entries": [entry._asdict() for entry in self.entries]}

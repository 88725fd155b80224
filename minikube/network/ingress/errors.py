from collections.abc import Callable, Iterable
from typing import Self


class HttpError(Exception):
    """An answer that the proxy gives by itself, in place of an endpoint's."""

    def __init__(self, status: int, explanation: str, location: str = "") -> None:
        super().__init__(explanation)
        self.status = status
        self.headers = [(b"Content-Type", b"text/plain; charset=utf-8")]
        if location:
            self.headers.append((b"Location", location.encode()))

    def edited(self, editors: Iterable[Callable[[list[tuple[bytes, bytes]]], list[tuple[bytes, bytes]]]]) -> Self:
        for edit in editors:
            self.headers = edit(self.headers)
        return self

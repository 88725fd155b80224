"""An API client that costs a few microseconds a request: HTTP/1.1 on TLS, with nothing else in the way."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from ssl import SSLContext
from time import perf_counter
from typing import Any, Self, cast
from urllib.parse import urlsplit

import httptools
import orjson

from minikube.api.errors import MkubeError
from minikube.api.resource import Json
from minikube.client import kubeconfig
from minikube.runtime.namespaces import connect

CONNECTIONS = 16


class Connection(asyncio.Protocol):
    """One request at a time. The `on_` methods are the parser's."""

    _transport: asyncio.Transport
    _ended: asyncio.Future[None]
    _receive: Callable[[bytes], object]

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._refusal = b""
        self.answered = asyncio.Event()

    def send(
        self, method: str, path: str, body: Json | None, receive: Callable[[bytes], object], headers: str = ""
    ) -> asyncio.Future[None]:
        """The future ends with the response, whose body goes to `receive` piece by piece."""
        payload = orjson.dumps(body) if body else b""
        kind = "merge-patch+json" if method == "PATCH" else "json"
        head = (
            f"{method} {path} HTTP/1.1\r\nHost: kubernetes\r\nUser-Agent: benchmark\r\nAccept: application/json\r\n"
            f"Content-Type: application/{kind}\r\nContent-Length: {len(payload)}\r\n{headers}\r\n"
        )
        self._receive, self._ended = receive, asyncio.get_running_loop().create_future()
        self._transport.write(head.encode() + payload)
        return self._ended

    async def call(self, method: str, path: str, body: Json | None = None) -> Any:
        pieces: list[bytes] = []
        await self.send(method, path, body, pieces.append)
        return orjson.loads(b"".join(pieces))

    async def time(self, method: str, path: str, body: Json | None = None) -> float:
        """Seconds to the last byte of the response, which is not parsed."""
        began = perf_counter()
        await self.send(method, path, body, len)
        return perf_counter() - began

    def close(self) -> None:
        if hasattr(self, "_ended"):
            self._ended.cancel()
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def connection_lost(self, error: Exception | None) -> None:
        if hasattr(self, "_ended") and not self._ended.done():
            self._ended.set_exception(MkubeError(f"the API server hung up: {error or 'it gave no reason'}"))

    def on_headers_complete(self) -> None:
        self.answered.set()

    def on_body(self, piece: bytes) -> None:
        if self._parser.get_status_code() < 300:
            self._receive(piece)
        else:
            self._refusal += piece

    def on_message_complete(self) -> None:
        if (code := self._parser.get_status_code()) < 300:
            self._ended.set_result(None)
        else:
            self._ended.set_exception(MkubeError(f"the API server answered {code}: {self._refusal.decode()}"))


@dataclass(frozen=True)
class Api:
    address: tuple[str, int]
    tls: SSLContext
    netns: str | None
    kubeconfig: Path

    @classmethod
    def of(cls, path: Path, netns: str | None = None) -> Self:
        """The kubeconfig must log in with a client certificate."""
        config = kubeconfig.load(path)
        url = urlsplit(config.servers[0])
        assert config.tls and url.hostname
        return cls((url.hostname, url.port or 443), config.tls, netns, path)

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        sock = await connect(self.address, netns=self.netns)
        loop = asyncio.get_running_loop()
        _, connection = await loop.create_connection(
            Connection, sock=sock, ssl=self.tls, server_hostname=self.address[0]
        )
        with closing(connection):
            yield connection

    async def call(self, method: str, path: str, body: Json | None = None) -> Any:
        async with self.connection() as connection:
            return await connection.call(method, path, body)

    async def create_all(self, path: str, objects: Iterable[Json]) -> list[float]:
        """On up to 16 connections. Gives the seconds that each took."""
        remaining, waits = iter(objects), list[float]()

        async def create(first: Json) -> None:
            async with self.connection() as connection:
                waits.extend([await connection.time("POST", path, each) for each in chain([first], remaining)])

        await asyncio.gather(*map(create, islice(remaining, CONNECTIONS)))
        return waits

    @asynccontextmanager
    async def watch(self, path: str, query: str = "") -> AsyncIterator["Watch"]:
        async with self.connection() as connection:
            watch = Watch(connection, f"{path}?watch=1&{query}")
            await connection.answered.wait()
            yield watch


class Watch:
    def __init__(self, connection: Connection, path: str) -> None:
        self._connection, self._path = connection, path
        self._partial = self._latest = b""
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._open()

    async def skip(self, events: int) -> None:
        for _ in range(events):
            await self._line()

    async def until(self, check: Callable[[Json], object], objects: int = 1) -> None:
        """Until so many different objects have passed the check."""
        passed: set[str] = set()
        while len(passed) < objects:
            event = orjson.loads(await self._line())
            if event["type"] == "ERROR":
                raise MkubeError(f"a watch failed: {event['object']['message']}")
            if check(event["object"]):
                passed.add(event["object"]["metadata"]["uid"])

    async def _line(self) -> bytes:
        while not (line := await self._lines.get()):
            await self._ended
            self._open()  # Kubernetes ends a watch whose small buffer a burst has filled.
        self._latest = line
        return line

    def _open(self) -> None:
        revision = orjson.loads(self._latest)["object"]["metadata"]["resourceVersion"] if self._latest else "0"
        self._ended = self._connection.send("GET", f"{self._path}&resourceVersion={revision}", None, self._receive)
        self._ended.add_done_callback(lambda _: self._lines.put_nowait(b""))

    def _receive(self, piece: bytes) -> None:
        *lines, self._partial = (self._partial + piece).split(b"\n")
        for line in lines:
            self._lines.put_nowait(line)

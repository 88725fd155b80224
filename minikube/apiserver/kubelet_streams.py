"""The client's side of exec, attach and port-forward over SPDY, which every kubelet and CRI runtime speaks."""

import asyncio
import socket
from collections import deque
from collections.abc import AsyncGenerator, Mapping
from contextlib import closing, suppress

import orjson

from minikube.api.errors import ApiError, ServiceUnavailable
from minikube.api.streams import STDERR, STDOUT
from minikube.client import relay
from minikube.client.node import Stdio
from minikube.client.relay import Pipe
from minikube.client.tasks import first_of
from minikube.serving import spdy

OPEN_SECONDS = 30

_bridges: set[asyncio.Task[None]] = set()  # Each lasts as long as its connection.


class SpdyClient:
    """One upgraded connection. Raises OSError when the kubelet has gone."""

    def __init__(self, pipe: Pipe) -> None:
        self.unread: deque[spdy.Data | spdy.Ended] = deque()
        self._reader, self._writer = pipe
        self._spdy = spdy.Spdy()
        self._accepted: set[int] = set()

    async def open(self, *streams: Mapping[str, str]) -> list[int]:
        """Return their ids once they are accepted. Go's server drops data that it is sent before that."""
        ids = [2 * index + 1 for index in range(len(streams))]
        await relay.write(self._writer, b"".join(map(self._spdy.open, ids, streams)))
        async with asyncio.timeout(OPEN_SECONDS):
            while not self._accepted.issuperset(ids):
                await self._read()
        return ids

    async def send(self, stream: int, data: bytes, *, last: bool = False) -> None:
        for start in range(0, len(data) or 1, relay.COPY_BYTES):
            await relay.write(self._writer, spdy.data_frame(stream, data[start : start + relay.COPY_BYTES], last=last))

    async def receive(self) -> spdy.Data | spdy.Ended:
        while not self.unread:
            await self._read()
        return self.unread.popleft()

    def close(self) -> None:
        self._writer.close()

    async def _read(self) -> None:
        if not (data := await self._reader.read(relay.COPY_BYTES)):
            raise ConnectionResetError("the connection was closed")
        for event in self._spdy.feed(data):
            if isinstance(event, spdy.Accepted):
                self._accepted.add(event.stream)
            elif isinstance(event, spdy.Data | spdy.Ended):
                self.unread.append(event)
            elif isinstance(event, spdy.Ping) and not self._writer.is_closing():
                self._writer.write(event.echo)


class RemoteProcess:
    """The ProcessStreams of an exec or attach."""

    def __init__(self, connection: SpdyClient, streams: Mapping[str, int]) -> None:
        self._connection = connection
        self._streams = streams  # By type.
        self._status = b""

    @classmethod
    async def open(cls, connection: SpdyClient, stdio: Stdio) -> "RemoteProcess":
        uses = {"error": True, "stdin": stdio.stdin, "stdout": stdio.stdout, "resize": stdio.tty}
        types = [name for name, used in {**uses, "stderr": stdio.stderr and not stdio.tty}.items() if used]
        ids = await connection.open(*({"streamtype": name} for name in types))
        return cls(connection, dict(zip(types, ids, strict=True)))

    async def output(self) -> AsyncGenerator[tuple[int, bytes], None]:
        status = self._streams["error"]
        channels = {self._streams.get("stdout"): STDOUT, self._streams.get("stderr"): STDERR}
        try:
            while True:
                match await self._connection.receive():
                    case spdy.Data(stream, data) if stream in channels:
                        yield channels[stream], data
                    case spdy.Data(stream, data) if stream == status and len(self._status) < spdy.MAX_HEADER_BYTES:
                        self._status += data
                    case spdy.Ended(stream) if stream == status:
                        return
        except OSError as error:
            if not self._status:
                raise ServiceUnavailable(f"lost the connection to the kubelet: {error}") from None

    async def write(self, data: bytes) -> None:
        await self._connection.send(self._streams["stdin"], data)

    async def close_stdin(self) -> None:
        await self._connection.send(self._streams["stdin"], b"", last=True)

    async def resize(self, columns: int, rows: int) -> None:
        await self._connection.send(self._streams["resize"], orjson.dumps({"Width": columns, "Height": rows}) + b"\n")

    async def wait(self) -> int:
        """The status follows the output, so that must have been read to its end."""
        try:
            status = orjson.loads(self._status)
            if status.get("reason") == "NonZeroExitCode":
                return int(status["details"]["causes"][0]["message"])
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ServiceUnavailable("the kubelet did not say how the command ended") from None
        if status.get("status") != "Success":
            raise ApiError.from_status(status)
        return 0

    async def close(self) -> None:
        self._connection.close()


async def forwarded_port(connection: SpdyClient, port: int) -> Pipe:
    """The caller gets one end of a socket pair, which behaves as a connection to the pod would."""
    headers = {"port": str(port), "requestid": "0"}
    errors, data = await connection.open({"streamtype": "error", **headers}, {"streamtype": "data", **headers})
    for event in connection.unread:  # mkube's kubelet reports a failure before it accepts. Others do so later.
        if isinstance(event, spdy.Data) and event.stream == errors:
            raise _forwarding_error(event.data)
    near, far = socket.socketpair()
    pipe = await asyncio.open_connection(sock=near)
    bridge = asyncio.create_task(_bridge(connection, data, far, pipe[0]))
    _bridges.add(bridge)
    bridge.add_done_callback(_bridges.discard)
    return pipe


async def _bridge(connection: SpdyClient, stream: int, far: socket.socket, caller: asyncio.StreamReader) -> None:
    async def to_pod() -> None:
        async for chunk in relay.chunks_of(reader):
            await connection.send(stream, chunk)
        await connection.send(stream, b"", last=True)
        await pod_finished.wait()

    async def from_pod() -> None:
        has_answered = False
        while True:
            match await connection.receive():
                case spdy.Data(source, data) if source == stream:
                    has_answered = True
                    await relay.write(writer, data)
                case spdy.Data(_, message) if not has_answered:  # Later, it would discard what is still unread.
                    caller.set_exception(_forwarding_error(message))
                    return
                case spdy.Ended(source) if source == stream:
                    relay.end_writing(writer)
                    pod_finished.set()

    pod_finished = asyncio.Event()
    reader, writer = await asyncio.open_connection(sock=far)
    with closing(connection), closing(writer), suppress(OSError):
        await first_of(to_pod(), from_pod())


def _forwarding_error(message: bytes) -> ServiceUnavailable:
    """Without its "error forwarding port N to pod:", which the API server's own port-forward adds again."""
    text = message.decode(errors="replace")
    return ServiceUnavailable(text.partition(": ")[2] or text)

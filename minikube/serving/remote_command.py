"""exec and attach: a process's streams as numbered channels, over WebSocket or SPDY."""

import asyncio
import base64
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import aclosing, suppress
from functools import partial
from typing import Protocol

import orjson

from minikube.api.errors import ApiError, BadRequest, MkubeError
from minikube.api.resource import Key
from minikube.api.streams import STDERR, STDOUT, ProcessStreams
from minikube.client.node import NodeAgent, Stdio
from minikube.client.tasks import first_of
from minikube.serving import spdy
from minikube.serving.limits import STALL_SECONDS
from minikube.serving.negotiation import negotiate
from minikube.serving.replies import Reply
from minikube.serving.request import Request
from minikube.serving.upgrade import Upgrade, Upgraded, WebSocket

log = logging.getLogger(__name__)

STDIN, STATUS, RESIZE, CLOSE = 0, 3, 4, 255
V1, V2, V3, V4, V5 = (f"{version}channel.k8s.io" for version in ("", "v2.", "v3.", "v4.", "v5."))
V1_BASE64, V4_BASE64 = "base64.channel.k8s.io", "v4.base64.channel.k8s.io"
OVER_WEBSOCKET, OVER_SPDY = (V5, V4, V4_BASE64, V1, V1_BASE64, ""), (V5, V4, V3, V2, V1)
# The older ones report only a failure, and only its message.
WITH_STATUS = (V5, V4, V4_BASE64)
STREAM_TYPES = {"stdin": STDIN, "stdout": STDOUT, "stderr": STDERR, "error": STATUS, "resize": RESIZE}


class Channels(Protocol):
    async def open(self, wanted: Collection[int]) -> None: ...

    def incoming(self) -> AsyncIterator[tuple[int, bytes | None]]:
        """Until the client leaves. None closes a channel."""

    async def send(self, channel: int, data: bytes) -> None: ...

    async def finish(self) -> None: ...


def run_command(request: Request, agent: NodeAgent, pod: Key, container: str, stdio: Stdio, *, attach: bool) -> Reply:
    protocol, command = negotiate(request, OVER_WEBSOCKET, OVER_SPDY), request.values("command")
    if not (stdio.stdin or stdio.stdout or stdio.stderr):
        raise BadRequest("you must specify at least 1 of stdin, stdout, stderr")
    if attach:
        start = partial(agent.attach, pod, container, stdio)
    elif command and not any("\0" in word for word in command):
        start = partial(agent.exec, pod, container, command, stdio)
    else:
        raise BadRequest("you must specify at least one command for the container, with no NUL in it")
    resizes = stdio.tty and (request.is_websocket or protocol not in (V1, V2))
    uses = {STDOUT: stdio.stdout, STDERR: stdio.stderr, STATUS: True, STDIN: stdio.stdin, RESIZE: resizes}
    wanted = [channel for channel, used in uses.items() if used]
    channels: Callable[[Upgraded], Channels] = _WebSocketChannels if request.is_websocket else _SpdyChannels
    if protocol in (V1_BASE64, V4_BASE64):
        channels = _Base64Channels
    return Upgrade(protocol, lambda connection: _run_session(channels(connection), start, wanted, protocol))


async def _run_session(
    channels: Channels, start: Callable[[], Awaitable[ProcessStreams]], wanted: Collection[int], protocol: str
) -> None:
    async def report(status: dict[str, object]) -> None:
        if protocol in WITH_STATUS:
            await channels.send(STATUS, orjson.dumps(status))
        elif "message" in status:
            await channels.send(STATUS, str(status["message"]).encode())
        await channels.finish()

    async def relay_output(session: ProcessStreams) -> None:
        async with aclosing(session.output()) as output:
            async for channel, data in output:
                if channel in wanted:
                    await channels.send(channel, data)
        await report(_exit_status(await session.wait()))

    await channels.open(wanted)
    try:
        session = await start()
        try:
            await first_of(relay_output(session), _relay_input(channels, session, wanted))
        finally:
            await session.close()
    except MkubeError as error:
        await report((error if isinstance(error, ApiError) else ApiError(str(error))).status())
    except ConnectionError as error:  # If it was the client's connection, this fails too.
        await report(ApiError(f"the connection to the container was lost: {error}").status())
    except Exception as error:  # Clients take an end without a status for success.
        log.exception("an exec or attach failed")
        await report(ApiError(f"Internal error occurred: {error!r}; the daemon's log has the details").status())


async def _relay_input(channels: Channels, session: ProcessStreams, wanted: Collection[int]) -> None:
    async for channel, data in channels.incoming():
        # A process that has stopped reading may still have output to deliver.
        with suppress(OSError, MkubeError):
            if channel == STDIN and channel in wanted:
                await (session.close_stdin() if data is None else session.write(data))
            elif channel == RESIZE and channel in wanted and data and (size := _size(data)):
                await session.resize(*size)


def _size(data: bytes) -> tuple[int, int] | None:
    with suppress(ValueError, TypeError, KeyError):
        size = orjson.loads(data.strip().rpartition(b"\n")[2])
        columns, rows = (size.get(name) or size[name.lower()] for name in ("Width", "Height") if type(size) is dict)
        if type(columns) is type(rows) is int and 0 < min(columns, rows) <= max(columns, rows) < 1 << 16:
            return columns, rows
    return None


def _exit_status(code: int) -> dict[str, object]:
    if code == 0:
        return {"metadata": {}, "status": "Success"}
    return {
        "metadata": {},
        "status": "Failure",
        "message": f"command terminated with non-zero exit code: exit code {code}",
        "reason": "NonZeroExitCode",
        "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]},
    }


class _WebSocketChannels:
    """The first byte of a message is its channel."""

    def __init__(self, connection: Upgraded) -> None:
        self._connection = connection

    async def open(self, wanted: Collection[int]) -> None:
        await self.send(min({STDOUT, STDERR, STATUS}.intersection(wanted)), b"")  # Tells the client that it may begin.

    async def incoming(self) -> AsyncIterator[tuple[int, bytes | None]]:
        while (message := await self._connection.receive()) is not None:
            if len(message) > 1:
                yield (message[1], None) if message[0] == CLOSE else (message[0], message[1:])

    async def send(self, channel: int, data: bytes) -> None:
        await self._connection.send(bytes([channel]) + data)

    async def finish(self) -> None:
        """Closing the WebSocket closes every channel."""


class _Base64Channels(_WebSocketChannels):
    """A message is text: the channel's digit, then the data in base64."""

    async def incoming(self) -> AsyncIterator[tuple[int, bytes | None]]:
        async for digit, encoded in super().incoming():
            try:
                data = base64.b64decode(encoded or b"", validate=True)
            except ValueError:
                raise BadRequest("a message must be a channel's digit, followed by base64") from None
            yield digit - ord("0"), data

    async def send(self, channel: int, data: bytes) -> None:
        assert isinstance(self._connection, WebSocket)
        await self._connection.send_text(f"{channel}{base64.b64encode(data).decode()}")


class _SpdyChannels:
    """The client opens a stream for each channel."""

    def __init__(self, connection: Upgraded) -> None:
        self._connection = connection
        self._spdy = spdy.Spdy()
        self._streams: dict[int, int] = {}  # By channel.
        self._events = self._read()

    async def open(self, wanted: Collection[int]) -> None:
        async with asyncio.timeout(STALL_SECONDS):
            async for event in self._events:
                if isinstance(event, spdy.Opened):
                    if (channel := STREAM_TYPES.get(event.headers.get("streamtype", ""))) is not None:
                        self._streams[channel] = event.stream
                    await self._connection.send(self._spdy.accept(event.stream))
                if self._streams.keys() >= set(wanted):
                    return
        raise ConnectionResetError("the client left before it had opened its streams")

    async def incoming(self) -> AsyncIterator[tuple[int, bytes | None]]:
        channels = {stream: channel for channel, stream in self._streams.items()}
        async for event in self._events:
            if not isinstance(event, spdy.Opened) and event.stream in channels:
                yield channels[event.stream], event.data if isinstance(event, spdy.Data) else None

    async def send(self, channel: int, data: bytes) -> None:
        await self._connection.send(spdy.data_frame(self._streams[channel], data))

    async def finish(self) -> None:
        await self._connection.send(
            b"".join(spdy.data_frame(stream, b"", last=True) for stream in self._streams.values())
        )

    async def _read(self) -> AsyncIterator[spdy.Opened | spdy.Data | spdy.Ended]:
        while (data := await self._connection.receive()) is not None:
            for event in self._spdy.feed(data):
                if isinstance(event, spdy.Ping):
                    await self._connection.send(event.echo)
                elif not isinstance(event, spdy.Accepted):
                    yield event

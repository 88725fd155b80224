"""Offers a node's agent to API servers in other processes. `minikube.client.remote_node` describes the protocol."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Coroutine
from contextlib import aclosing, closing, suppress
from typing import Any

import orjson

from minikube.api.errors import ApiError, BadRequest, Forbidden, MkubeError
from minikube.api.resource import Key
from minikube.api.streams import LogOptions, ProcessStreams
from minikube.api.well_known import MASTERS
from minikube.client.node import NodeAgent, Stdio
from minikube.client.remote_node import CONNECT_SECONDS, Frame, Link
from minikube.client.tasks import first_of

log = logging.getLogger(__name__)

# Other nodes and users hold certificates from the same CA, and must not reach this node's pods.
API_SERVERS = ("organizationName", MASTERS)


async def serve(agent: NodeAgent, listening: socket.socket, tls: ssl.SSLContext) -> None:
    """Answer until cancelled. The socket stays its owner's to close."""
    calls: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        call = asyncio.create_task(_answer(agent, reader, writer))
        calls.add(call)
        call.add_done_callback(calls.discard)

    with closing(await asyncio.start_server(accept, sock=listening.dup(), ssl=tls)):
        try:
            await asyncio.get_running_loop().create_future()
        finally:
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)


async def _answer(agent: NodeAgent, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    subject = (writer.get_extra_info("peercert") or {}).get("subject", ())
    with closing(writer), suppress(OSError):
        link = Link(reader, writer)
        try:
            if not any(API_SERVERS in part for part in subject):
                raise Forbidden(f"a kubelet answers only to a client certificate in the group {API_SERVERS[1]}")
            _, call = await asyncio.wait_for(link.receive(), CONNECT_SECONDS)
            await _dispatch(agent, link, orjson.loads(call))
        except OSError:
            raise
        except Exception as error:
            if not isinstance(error, MkubeError):
                log.exception("a call from an API server failed")
            status = (error if isinstance(error, ApiError) else ApiError(str(error))).status()
            await link.send(Frame.FAILED, orjson.dumps(status))


async def _dispatch(agent: NodeAgent, link: Link, call: Any) -> None:
    match call:
        case {"method": "logs", "pod": pod, "container": container, "options": options}:
            await _log(agent, link, Key(*pod), container, LogOptions(**options))
        case {"method": "exec", "pod": pod, "container": container, "command": command, "stdio": stdio}:
            await _session(link, await agent.exec(Key(*pod), container, command, Stdio(**stdio)))
        case {"method": "attach", "pod": pod, "container": container, "stdio": stdio}:
            await _session(link, await agent.attach(Key(*pod), container, Stdio(**stdio)))
        case {"method": "dial", "pod": pod, "port": port, "loopback": loopback}:
            reader, writer = await agent.dial(Key(*pod), port, loopback=loopback)
            with closing(writer):
                await _exchange(link, link.send_all(Frame.STDOUT, reader), link.receive_all(writer))
        case {"method": "usage"}:
            usage = await agent.usage()
            pods = [([*key], dict(containers)) for key, containers in usage.pods.items()]
            reply = {"time": usage.time, "window_seconds": usage.window_seconds, "node": usage.node, "pods": pods}
            await link.send(Frame.READY, orjson.dumps(reply))
        case _:
            raise BadRequest("this kubelet does not know that call; run the same version of mkube on every machine")


async def _log(agent: NodeAgent, link: Link, pod: Key, container: str, options: LogOptions) -> None:
    async def send() -> None:
        async for chunk in chunks:
            await link.send(Frame.STDOUT, chunk)
        await link.send(Frame.END)

    async with aclosing(await agent.logs(pod, container, options)) as chunks:
        await _exchange(link, send(), link.receive())


async def _session(link: Link, session: ProcessStreams) -> None:
    async def send() -> None:
        async with aclosing(session.output()) as output:
            async for stream, data in output:
                await link.send(stream, data)
        await link.send(Frame.END, b"%d" % await session.wait())

    async def receive() -> None:
        while True:
            kind, data = await link.receive()
            with suppress(OSError, MkubeError):  # A process that has stopped reading may still have output.
                if kind == Frame.RESIZE:
                    await session.resize(*orjson.loads(data))
                else:
                    await (session.close_stdin() if kind == Frame.END else session.write(data))

    try:
        await _exchange(link, send(), receive())
    finally:
        await session.close()


async def _exchange(link: Link, sending: Coroutine[Any, Any, None], receiving: Coroutine[Any, Any, object]) -> None:
    """Run until the caller disconnects. Closing first could lose data that it has yet to read."""

    async def send_and_wait() -> None:
        await link.send(Frame.READY, b"{}")
        await sending
        await asyncio.get_running_loop().create_future()

    with closing(sending):
        await first_of(send_and_wait(), receiving)

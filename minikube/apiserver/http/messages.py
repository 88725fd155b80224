"""A watch over WebSocket, as browsers and the Java clients ask for it: each event is one text message."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from starlette.types import Message, Send

from minikube.apiserver.http.call import Call
from minikube.apiserver.limits import STALL_SECONDS
from minikube.client.tasks import first_of


@dataclass(slots=True)
class Messages:
    chunks: AsyncGenerator[bytes, None]  # Each is whole lines.
    code: int = 101

    async def send(self, call: Call, send: Send) -> None:
        transport = call.connection.transport

        async def emit(message: Message) -> None:
            if transport.is_closing():  # uvicorn would take this for a fault of ours.
                raise ConnectionResetError("the WebSocket is closed")
            async with asyncio.timeout(STALL_SECONDS):
                await send(message)

        async def pump() -> None:
            async for chunk in self.chunks:
                for line in chunk.splitlines(keepends=True):
                    await emit({"type": "websocket.send", "text": line.decode()})
            await emit({"type": "websocket.close"})

        async def departure() -> None:
            while (await call.receive())["type"] != "websocket.disconnect":
                pass

        async with aclosing(self.chunks):
            await call.receive()  # The handshake. A browser hangs up unless one of its protocols is chosen.
            await send({"type": "websocket.accept", "subprotocol": next(iter(call.scope["subprotocols"]), None)})
            try:
                await first_of(pump(), departure())
            except OSError:  # The reader stalled, or left.
                transport.abort()

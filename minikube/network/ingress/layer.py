"""What stands between a socket and its protocol."""

import asyncio
from typing import Any


class Layer(asyncio.Protocol, asyncio.Transport):
    """The protocol of a socket, and the transport of `protocol`. These calls go straight down to the socket."""

    _socket: asyncio.Transport

    def __init__(self, protocol: asyncio.Protocol) -> None:
        self._protocol = protocol

    def connection_lost(self, exc: Exception | None) -> None:
        del self._protocol  # It refers back to this, and the two would wait for the collector with all their buffers.

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._socket.get_extra_info(name, default)

    def write(self, data: Any) -> None:
        self._socket.write(data)

    def write_eof(self) -> None:
        self._socket.write_eof()

    def close(self) -> None:
        self._socket.close()

    def abort(self) -> None:
        self._socket.abort()

    def is_closing(self) -> bool:
        return self._socket.is_closing()

    def pause_reading(self) -> None:
        self._socket.pause_reading()

    def resume_reading(self) -> None:
        self._socket.resume_reading()

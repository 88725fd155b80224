"""TLS on a client's connection. The event loop's own would close it as soon as the client half-closes."""

import asyncio
import ssl
from contextlib import suppress
from typing import Any, cast

HANDSHAKE_SECONDS = 60
RECORD_BYTES = 16 * 1024  # The most that one record of TLS holds.


def behind_tls(context: ssl.SSLContext | None, protocol: asyncio.Protocol) -> asyncio.Protocol:
    return TlsServerLayer(context, protocol) if context else protocol


class TlsServerLayer(asyncio.Protocol, asyncio.Transport):
    """The protocol of the socket, and after the handshake the transport of `protocol`."""

    _socket: asyncio.Transport

    def __init__(self, context: ssl.SSLContext, protocol: asyncio.Protocol) -> None:
        self._protocol = protocol
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._established = self._input_ended = self._output_ended = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._deadline = asyncio.get_running_loop().call_later(HANDSHAKE_SECONDS, self.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        if self._established:
            self._protocol.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._input_ended:
            return
        self._incoming.write(data)
        pieces, has_ended = [], True
        try:
            if not self._established:
                self._tls.do_handshake()
                self._established = True
                self._deadline.cancel()
                self._protocol.connection_made(self)
            while piece := self._tls.read(RECORD_BYTES):
                pieces.append(piece)
        except ssl.SSLWantReadError:
            has_ended = False
        except ssl.SSLZeroReturnError:  # The client's close_notify, if we have sent ours. If not, the loop just ends.
            pass
        except ssl.SSLError:
            self._flush()  # The alert that says why.
            self._socket.close()
            return
        self._flush()
        if plain := b"".join(pieces):
            self._protocol.data_received(plain)
        if has_ended and not self.eof_received():
            self.close()

    def eof_received(self) -> bool:
        """A client may end its half with TLS's close_notify, with TCP's FIN, or with both."""
        self._input_ended = True
        return self._established and bool(self._protocol.eof_received())

    def pause_writing(self) -> None:
        if self._established:
            self._protocol.pause_writing()

    def resume_writing(self) -> None:
        if self._established:
            self._protocol.resume_writing()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._tls if name == "ssl_object" else self._socket.get_extra_info(name, default)

    def write(self, data: Any) -> None:
        try:
            self._tls.write(data)
        except ssl.SSLError:
            self.abort()
        self._flush()

    def write_eof(self) -> None:
        self._notify_close()
        self._socket.write_eof()

    def close(self) -> None:
        self._notify_close()
        self._socket.close()

    def abort(self) -> None:
        self._socket.abort()

    def is_closing(self) -> bool:
        return self._socket.is_closing()

    def pause_reading(self) -> None:
        self._socket.pause_reading()

    def resume_reading(self) -> None:
        self._socket.resume_reading()

    def _notify_close(self) -> None:
        with suppress(ssl.SSLError):  # It would wait for the client's own close_notify.
            self._tls.unwrap()
        self._flush()
        self._output_ended = True

    def _flush(self) -> None:
        if (data := self._outgoing.read()) and not self._output_ended and not self._socket.is_closing():
            self._socket.write(data)

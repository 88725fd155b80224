"""TLS on a client's connection. The event loop's own would close it as soon as the client half-closes."""

import asyncio
import ssl
from contextlib import suppress
from typing import Any, cast

from minikube.network.ingress.layer import Layer
from minikube.network.ingress.pacing import PacedLayer

HANDSHAKE_SECONDS = 60
RECORD_BYTES = 16 * 1024  # The most that one record of TLS holds.


def accepting(protocol: asyncio.Protocol, context: ssl.SSLContext | None = None) -> asyncio.Protocol:
    """The protocol for a client's socket, with TLS if there is a context."""
    return PacedLayer(TlsServerLayer(context, protocol) if context else protocol)


class TlsServerLayer(Layer):
    """`protocol` hears of the connection only after the handshake."""

    def __init__(self, context: ssl.SSLContext, protocol: asyncio.Protocol) -> None:
        super().__init__(protocol)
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
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._input_ended:
            return
        self._incoming.write(data)
        pieces, has_ended = [], False
        try:
            if not self._established:
                self._tls.do_handshake()
                self._established = True
                self._deadline.cancel()
                self._protocol.connection_made(self)
            while self._incoming.pending and not has_ended:  # Asking is much cheaper than a read that fails.
                pieces.append(self._tls.read(RECORD_BYTES))
                has_ended = not pieces[-1]
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:  # The client's close_notify, if we have sent ours. If not, the read is empty.
            has_ended = True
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

    def _notify_close(self) -> None:
        with suppress(ssl.SSLError):  # It would wait for the client's own close_notify.
            self._tls.unwrap()
        self._flush()
        self._output_ended = True

    def _flush(self) -> None:
        if self._outgoing.pending:
            data = self._outgoing.read()
            if not self._output_ended and not self._socket.is_closing():
                self._socket.write(data)

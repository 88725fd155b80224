"""SPDY/3.1 framing, as far as Kubernetes uses it. No I/O.

SPDY is long gone from the web, but kubectl still forwards ports over it, and kubelets speak it for exec too.
Clients open streams and the server only answers. They ignore flow control, so this does as well.
The format is in draft-mbelshe-httpbis-spdy-00, which also gives the dictionary that headers are compressed with.
"""

import struct
import zlib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

CONTROL, VERSION, FIN = 0x8000, 3, 0x01
SYN_STREAM, SYN_REPLY, RST_STREAM, PING, HEADERS = 1, 2, 3, 6, 8
REFUSED_STREAM = 3
STREAM_BITS = 0x7FFFFFFF
MAX_HEADER_BYTES = 64 << 10


class SpdyError(OSError):
    """The peer broke the protocol, and the connection must end."""


class Opened(NamedTuple):
    stream: int
    headers: dict[str, str]  # With names in lower case.


class Accepted(NamedTuple):
    stream: int


class Data(NamedTuple):
    stream: int
    data: bytes


class Ended(NamedTuple):
    """The peer will send no more on this stream. After a reset it reads no more either."""

    stream: int
    reset: bool


class Ping(NamedTuple):
    echo: bytes  # The frame to send back.


Event = Opened | Accepted | Data | Ended | Ping


class Spdy:
    def __init__(self) -> None:
        self._buffer = bytearray()
        # All header blocks in one direction share one zlib stream.
        self._inflate = zlib.decompressobj(zdict=_dictionary())
        self._deflate = zlib.compressobj(zdict=_dictionary())

    def feed(self, data: bytes) -> Iterator[Event]:
        """Frames may be split anywhere. Raises SpdyError."""
        self._buffer += data
        while len(self._buffer) >= 8:
            first, second = struct.unpack_from("!II", self._buffer)
            flags, end = second >> 24, 8 + (second & 0xFFFFFF)
            if len(self._buffer) < end:
                return
            payload = bytes(self._buffer[8:end])
            del self._buffer[:end]
            if first >> 16 & CONTROL:
                yield from self._control(first >> 16 & ~CONTROL, first & 0xFFFF, flags, payload)
                continue
            if payload:
                yield Data(first, payload)
            if flags & FIN:
                yield Ended(first, reset=False)

    def open(self, stream: int, headers: Mapping[str, str]) -> bytes:
        """A client's streams have odd numbers, in rising order. The headers' names are in lower case."""
        return _control_frame(SYN_STREAM, struct.pack("!IIH", stream, 0, 0) + self._header_block(headers))

    def accept(self, stream: int) -> bytes:
        return _control_frame(SYN_REPLY, struct.pack("!I", stream) + self._header_block({}))

    def _header_block(self, headers: Mapping[str, str]) -> bytes:
        texts = (text.encode("latin-1") for pair in headers.items() for text in pair)
        block = len(headers).to_bytes(4) + b"".join(len(text).to_bytes(4) + text for text in texts)
        return self._deflate.compress(block) + self._deflate.flush(zlib.Z_SYNC_FLUSH)

    def _control(self, version: int, type_: int, flags: int, payload: bytes) -> Iterator[Event]:
        if version != VERSION:
            raise SpdyError(f"version {version} is not SPDY/3")
        if type_ not in (SYN_STREAM, SYN_REPLY, HEADERS, RST_STREAM, PING):
            return  # Settings, window updates and GOAWAY change nothing here.
        if len(payload) < 4:
            raise SpdyError("a control frame is cut short")
        stream = int.from_bytes(payload[:4]) & STREAM_BITS
        if type_ == PING:
            yield Ping(_control_frame(PING, payload[:4]))
        elif type_ == RST_STREAM:
            yield Ended(stream, reset=True)
        else:
            headers = self._headers(payload[10 if type_ == SYN_STREAM else 4 :])
            if type_ == SYN_STREAM:
                yield Opened(stream, headers)
            elif type_ == SYN_REPLY:
                yield Accepted(stream)
            if flags & FIN:
                yield Ended(stream, reset=False)

    def _headers(self, compressed: bytes) -> dict[str, str]:
        try:
            block = self._inflate.decompress(compressed, MAX_HEADER_BYTES)
        except zlib.error as error:
            raise SpdyError(f"a header block cannot be inflated: {error}") from None
        if len(block) == MAX_HEADER_BYTES or self._inflate.eof:
            raise SpdyError("a header block is too large, or ends the compressed stream")
        texts, position = [], 4
        for _ in range(2 * int.from_bytes(block[:4])):
            start = position + 4
            position = start + int.from_bytes(block[position:start])
            if position > len(block):
                raise SpdyError("a header block is cut short")
            texts.append(block[start:position].decode("latin-1"))
        return {name.lower(): value for name, value in zip(texts[::2], texts[1::2], strict=True)}


def data_frame(stream: int, data: bytes, *, last: bool = False) -> bytes:
    return struct.pack("!II", stream, (FIN if last else 0) << 24 | len(data)) + data


def refusal(stream: int) -> bytes:
    return _control_frame(RST_STREAM, struct.pack("!II", stream, REFUSED_STREAM))


def _control_frame(type_: int, payload: bytes) -> bytes:
    return struct.pack("!HHI", CONTROL | VERSION, type_, len(payload)) + payload


@cache
def _dictionary() -> bytes:
    return Path(__file__).with_name("spdy_dictionary.bin").read_bytes()

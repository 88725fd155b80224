"""SPDY framing: what clients send is read however it is split, and nothing else crashes the reader."""

import struct
import zlib
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minikube.serving import spdy
from minikube.serving.spdy import Data, Ended, Opened, Ping, Spdy, SpdyError


def control(type_, payload):
    return struct.pack("!HHI", 0x8003, type_, len(payload)) + payload


def opening(stream, block, deflate=None):
    deflate = deflate or zlib.compressobj(zdict=spdy._dictionary())
    compressed = deflate.compress(block) + deflate.flush(zlib.Z_SYNC_FLUSH)
    return control(spdy.SYN_STREAM, struct.pack("!IIH", stream, 0, 0) + compressed)


def header_block(**headers):
    texts = [text.encode() for pair in headers.items() for text in pair]
    return len(headers).to_bytes(4) + b"".join(len(text).to_bytes(4) + text for text in texts)


def conversation():
    deflate = zlib.compressobj(zdict=spdy._dictionary())
    return (
        opening(1, header_block(streamType="error"), deflate)
        + opening(3, header_block(streamtype="data", port="80"), deflate)
        + control(spdy.PING, b"\0\0\0\1")
        + spdy.data_frame(3, b"hello", last=True)
        + spdy.refusal(1)
    )


@given(st.integers(1, 50))
def test_frames_are_read_however_they_are_split(size):
    reader, data = Spdy(), conversation()

    events = [event for start in range(0, len(data), size) for event in reader.feed(data[start : start + size])]

    assert events == [
        Opened(1, {"streamtype": "error"}),
        Opened(3, {"streamtype": "data", "port": "80"}),
        Ping(control(spdy.PING, b"\0\0\0\1")),
        Data(3, b"hello"),
        Ended(3, reset=False),
        Ended(1, reset=True),
    ]


@st.composite
def damaged(draw):
    data = bytearray(conversation())
    for _ in range(draw(st.integers(1, 5))):
        data[draw(st.integers(0, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data)


@given(
    damaged()
    | st.binary()
    | st.builds(control, st.integers(0, 10), st.binary())
    | st.builds(opening, st.just(1), st.binary())
)
def test_any_bytes_give_events_or_a_protocol_error(data):
    with suppress(SpdyError):
        assert all(isinstance(event, spdy.Event) for event in Spdy().feed(data))


@pytest.mark.parametrize(
    "block", [bytes(10 << 20), b"\xff" * 4, b"\0\0\0\1\xff\xff\xff\xff"], ids=["bomb", "count", "length"]
)
def test_a_header_block_cannot_ask_for_much_memory_or_time(block):
    with pytest.raises(SpdyError):
        list(Spdy().feed(opening(1, block)))

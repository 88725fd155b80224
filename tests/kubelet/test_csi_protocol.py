"""Plug-ins that hang or answer with nonsense."""

import asyncio
from contextlib import asynccontextmanager, closing

import pytest
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import StreamEnded

from minikube.kubelet.csi import protocol
from minikube.kubelet.grpc import RpcError


@asynccontextmanager
async def plugin(tmp_path, answer):
    """`answer` gets what the client sends, and returns what to send back. The socket's path is too long to dial."""

    async def handle(reader, writer):
        with closing(writer):
            while data := await reader.read(65536):
                writer.write(answer(data))

    async with await asyncio.start_unix_server(handle, tmp_path / "s"):
        yield (tmp_path / "s").rename(tmp_path / ("long" * 40))


def grpc_server(body, status="0"):
    connection = H2Connection(H2Configuration(client_side=False))
    connection.initiate_connection()

    def answer(data):
        if any(isinstance(event, StreamEnded) for event in connection.receive_data(data)):
            connection.send_headers(1, [(":status", "200")])
            connection.send_data(1, body)
            connection.send_headers(1, [("grpc-status", status)], end_stream=True)
        return connection.data_to_send()

    return answer


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda _: b"", "DeadlineExceeded desc = the plug-in did not answer GetInfo"),
        (lambda _: b"panic: oh no\n", "does not speak gRPC: it sent b'panic: oh no"),
        (grpc_server(b"hello there"), "not one uncompressed message: b'hello there'"),
        (grpc_server(b"\0\0\0\0\5hello"), "cannot decode the response b'hello'"),
        (grpc_server(b"", status="many"), "code = Unknown"),
    ],
)
async def test_a_bad_answer_is_an_error_that_quotes_it(tmp_path, monkeypatch, answer, message):
    if "Deadline" in message:
        monkeypatch.setattr(protocol, "INFO_SECONDS", 0.1)
    async with plugin(tmp_path, answer) as socket:
        with pytest.raises(RpcError, match=message):
            await protocol.get_info(socket)


async def test_a_volume_that_the_driver_does_not_know_counts_as_released(tmp_path):
    async with plugin(tmp_path, grpc_server(b"", status="5")) as socket:
        assert await protocol.release(socket, "NodeUnpublishVolume", "gone", "/path") is None

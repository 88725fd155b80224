"""A gRPC client for single calls, which is all that probes and CSI plug-ins need. Messages are protobuf's bytes."""

from contextlib import suppress
from urllib.parse import unquote

from h2 import events
from h2.connection import H2Connection
from h2.exceptions import H2Error, StreamClosedError

from minikube.api.errors import MkubeError
from minikube.client.relay import Pipe

STREAM = 1
FRAMING = 5  # A message follows a byte for compression and four for its length.
LONGEST_RESPONSE = 4 << 20  # gRPC's usual limit.
SETTINGS = b"\x04"  # The type of a server's first frame, in its fourth byte.
CODES = (
    *("OK", "Canceled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound", "AlreadyExists"),
    *("PermissionDenied", "ResourceExhausted", "FailedPrecondition", "Aborted", "OutOfRange", "Unimplemented"),
    *("Internal", "Unavailable", "DataLoss", "Unauthenticated"),
)


class RpcError(MkubeError):
    def __init__(self, code: str, description: str) -> None:
        super().__init__(f"rpc error: code = {code} desc = {description}")
        self.code, self.description = code, description


async def call(pipe: Pipe, authority: str, method: str, request: bytes, user_agent: str) -> bytes:
    """On a new connection, which the caller closes. Raises RpcError and OSError, and has no time limit."""
    pseudo_headers = {":method": "POST", ":scheme": "http", ":authority": authority, ":path": method}
    headers = {**pseudo_headers, "content-type": "application/grpc", "te": "trailers", "user-agent": user_agent}
    try:
        answer, body = await _exchange(pipe, headers, len(request).to_bytes(FRAMING) + request)
    except H2Error as error:
        raise RpcError("Unavailable", f"the server does not speak gRPC: {error}") from error
    if (status := answer.get(b"grpc-status")) is None:
        raise RpcError("Unavailable", "the server gave no status")
    if status != b"0":
        code = {b"%d" % number: name for number, name in enumerate(CODES)}.get(status, "Unknown")
        raise RpcError(code, unquote(answer.get(b"grpc-message", b"")))
    if body[:FRAMING] != len(body[FRAMING:]).to_bytes(FRAMING):
        raise RpcError("Internal", f"the response is not one uncompressed message: {body[:200]!r}")
    return body[FRAMING:]


async def _exchange(pipe: Pipe, headers: dict[str, str], request: bytes) -> tuple[dict[bytes, bytes], bytes]:
    (reader, writer), connection = pipe, H2Connection()
    connection.initiate_connection()
    connection.send_headers(STREAM, list(headers.items()))
    answer: dict[bytes, bytes] = {}
    unsent, body, greeting = memoryview(request), bytearray(), b""
    while True:
        unsent = _send(connection, unsent)
        writer.write(connection.data_to_send())
        if not (data := await reader.read(1 << 16)):
            raise RpcError("Unavailable", "the server closed the connection without an answer")
        if len(greeting) < 4 and (greeting := greeting + data)[3:4] not in (b"", SETTINGS):
            raise RpcError("Unavailable", f"the server does not speak gRPC: it sent {greeting[:200]!r}")
        for event in connection.receive_data(data):
            if isinstance(event, events.ResponseReceived | events.TrailersReceived):
                answer.update(event.headers)
            elif isinstance(event, events.DataReceived):
                body += event.data
                connection.acknowledge_received_data(event.flow_controlled_length, STREAM)
            elif isinstance(event, events.StreamEnded | events.StreamReset):
                return answer, bytes(body)
        if len(body) > FRAMING + LONGEST_RESPONSE:
            raise RpcError("ResourceExhausted", f"the response is larger than {LONGEST_RESPONSE} bytes")


def _send(connection: H2Connection, data: memoryview) -> memoryview:
    """As much as flow control allows. Returns the rest."""
    with suppress(StreamClosedError):
        while data and (room := connection.local_flow_control_window(STREAM)) > 0:
            size = min(room, connection.max_outbound_frame_size)
            connection.send_data(STREAM, bytes(data[:size]), end_stream=len(data) <= size)
            data = data[size:]
    return data

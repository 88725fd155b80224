"""One call of the gRPC health protocol. Its two messages have one field each, so they are encoded by hand."""

from h2 import events
from h2.connection import H2Connection
from h2.exceptions import H2Error

from minikube.api import varint
from minikube.kubelet.handlers import LONGEST_OUTPUT, USER_AGENT, Unhealthy, connection_to

STREAM = 1
FRAMING = 5  # A message follows a byte for compression and four for its length.
STATUSES = {b"\x08\x01": "SERVING", b"\x08\x02": "NOT_SERVING", b"\x08\x03": "SERVICE_UNKNOWN"}
UNIMPLEMENTED = b"12"


async def check(netns: str, host: str, port: int, service: str) -> None:
    try:
        headers, body = await _call(netns, host, port, _request(service))
    except H2Error as error:
        raise Unhealthy(f"error: the server does not speak gRPC: {error}") from error
    code, note = headers.get(b"grpc-status"), headers.get(b"grpc-message", b"").decode(errors="replace")
    if code == UNIMPLEMENTED:
        raise Unhealthy("error: this server does not implement the grpc health protocol (grpc.health.v1.Health)")
    if code != b"0":
        raise Unhealthy(f"error: health rpc probe failed: {note or 'the server gave no status'}")
    if (status := STATUSES.get(body[FRAMING : FRAMING + 2], "UNKNOWN")) != "SERVING":
        raise Unhealthy(f'service unhealthy (responded with "{status}")')


def _request(service: str) -> bytes:
    message = varint.delimited(1, service) if service else b""
    return len(message).to_bytes(FRAMING) + message


async def _call(netns: str, host: str, port: int, request: bytes) -> tuple[dict[bytes, bytes], bytes]:
    connection = H2Connection()
    connection.initiate_connection()
    address = {":method": "POST", ":scheme": "http", ":authority": f"{host}:{port}"}
    call = {":path": "/grpc.health.v1.Health/Check", "content-type": "application/grpc", "te": "trailers"}
    connection.send_headers(STREAM, [*address.items(), *call.items(), ("user-agent", USER_AGENT)])
    connection.send_data(STREAM, request, end_stream=True)
    headers: dict[bytes, bytes] = {}
    body = b""
    async with connection_to(netns, host, port) as (reader, writer):
        writer.write(connection.data_to_send())
        while data := await reader.read(LONGEST_OUTPUT):
            for event in connection.receive_data(data):
                if isinstance(event, events.ResponseReceived | events.TrailersReceived):
                    headers.update(event.headers)
                elif isinstance(event, events.DataReceived):
                    body += event.data
                elif isinstance(event, events.StreamEnded | events.StreamReset):
                    return headers, body
            writer.write(connection.data_to_send())
    return headers, body

"""One request, as the handlers see it."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import parse_qs

from starlette.types import Message, Receive, Scope, Send

from minikube.api import yaml
from minikube.api.errors import BadRequest, Timeout, TooLarge, UnsupportedMediaType
from minikube.api.schema import decode_protobuf
from minikube.apiserver.auth import ANONYMOUS, User
from minikube.apiserver.limits import OBJECT_BYTES, STALL_SECONDS, check_values
from minikube.client.relay import Pipe
from minikube.serving import ServerConnection

Parsed = TypeVar("Parsed")
Headers = list[tuple[bytes, bytes]]

JSON, YAML, PROTOBUF = "application/json", "application/yaml", "application/vnd.kubernetes.protobuf"


class HttpRequest:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope = scope
        self.receive = receive
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        self.connection: ServerConnection = scope["state"]["connection"]
        self.user: User = ANONYMOUS
        self.warnings: list[str] = []
        self.deadline: asyncio.Timeout | None = None  # For the response to begin.
        self.status = 0  # Until it has begun.
        self.responded_at = 0.0
        # For audit.
        self.sent: Any = None  # The body, once it has been parsed.
        self.audit_annotations: dict[str, str] = {}
        self.on_response: Callable[[int], None] | None = None  # Given the status.
        self.on_message: Callable[[Message], None] | None = None
        self._send = send
        self._headers: dict[bytes, bytes] = dict(scope["headers"])
        query = scope["query_string"]
        self._query = parse_qs(query.decode(errors="replace"), keep_blank_values=True) if query else {}
        self.is_websocket = self.header(b"upgrade").lower() == "websocket"
        self.media_type = self.header(b"content-type").partition(";")[0].strip().lower()

    def header(self, name: bytes) -> str:
        return self._headers.get(name, b"").decode("latin-1")

    def drop_header(self, name: bytes) -> None:
        self._headers.pop(name, None)

    def values(self, name: str) -> list[str]:
        return self._query.get(name, [])

    def set_values(self, name: str, values: list[str]) -> None:
        self._query[name] = values

    def text(self, name: str) -> str:
        return self._query[name][0] if name in self._query else ""

    def flag(self, name: str) -> bool:
        return name in self._query and self._query[name][0].lower() not in ("0", "false")

    def number(self, name: str) -> int | None:
        if not (text := self.text(name)):
            return None
        digits = text.removeprefix("-")
        if not (digits.isascii() and digits.isdigit() and len(digits) < 20 and int(digits) < 2**63):
            raise BadRequest(f'the parameter {name} must be an integer, not "{text[:40]}"')
        return int(text)

    async def body(self, limit: int = OBJECT_BYTES) -> bytes:
        declared = self.header(b"content-length")
        size = int(declared) if declared.isdigit() and len(declared) < 20 else 0
        chunks: list[bytes] = []
        received = 0
        try:
            async with asyncio.timeout(STALL_SECONDS):
                while max(size, received) <= limit:
                    message = await self.receive()
                    if message["type"] != "http.request":
                        raise BadRequest("the connection closed before the request's body ended")
                    chunks.append(message["body"])
                    received += len(chunks[-1])
                    if not message["more_body"] and received <= limit:
                        return b"".join(chunks)
        except TimeoutError:
            raise Timeout(f"the request's body did not arrive within {STALL_SECONDS} seconds") from None
        raise TooLarge(f"Request entity too large: limit is {limit}")

    async def document(self, body: bytes, media_type: str) -> tuple[Any, list[str]]:
        """The one document in a body, and a warning about each key that it repeats."""
        if media_type == PROTOBUF:
            check_values(decoded := await parse(decode_protobuf, body), len(body))
            self.sent = decoded
            return decoded, []
        if media_type not in ("", JSON, YAML):
            raise UnsupportedMediaType(
                f"the body of the request was in an unknown format - accepted media types include: {JSON}, {YAML}, "
                f"{PROTOBUF}; set Content-Type, or POST to /apply, which takes any"
            )
        try:
            documents, repeated = await parse(yaml.load if media_type == YAML else yaml.load_json, body)
        except BadRequest as error:
            if media_type == YAML or self.method != "POST":
                raise
            raise BadRequest(
                f"{error}; YAML needs the Content-Type {YAML}, and several documents go to /apply"
            ) from None
        if len(documents) > 1:
            raise BadRequest(f"the body holds {len(documents)} documents and this URL takes one; POST them to /apply")
        if not documents:
            raise BadRequest("the body of the request is empty")
        check_values(documents[0], len(body))
        self.sent = documents[0]
        return documents[0], repeated

    async def send(self, message: Message) -> None:
        """ASGI's `send`."""
        if message["type"] == "http.response.start":
            self._begin_response(message["status"])
            if b"upgrade" in self._headers:  # The parser has stopped reading HTTP.
                message["headers"] = [*message["headers"], (b"connection", b"close")]
        if self.on_message:
            self.on_message(message)
        await self._send(message)

    def switch_protocols(self, headers: Headers) -> Pipe:
        """Answer with 101. The caller closes the connection."""
        self._begin_response(101)
        reader, writer = self.connection.take_over()
        lines = [b"HTTP/1.1 101 Switching Protocols", *(b"%s: %s" % header for header in headers), b"", b""]
        writer.write(b"\r\n".join(lines))
        return reader, writer

    def _begin_response(self, status: int) -> None:
        self.status, self.responded_at = status, time.monotonic()
        if self.on_response:
            self.on_response(status)
        if self.deadline and not self.deadline.expired():
            self.deadline.reschedule(None)


async def parse(parser: Callable[[bytes], Parsed], body: bytes) -> Parsed:
    """A large body is parsed on a thread, which takes turns with the event loop instead of holding it."""
    return parser(body) if len(body) < 64 << 10 else await asyncio.to_thread(parser, body)

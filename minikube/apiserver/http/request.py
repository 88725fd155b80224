"""One request to the API server: its user and its body."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from starlette.types import Receive, Scope, Send

from minikube.api import yaml
from minikube.api.errors import BadRequest, Timeout, TooLarge, UnsupportedMediaType
from minikube.api.schema import decode_protobuf
from minikube.apiserver.auth import ANONYMOUS, User
from minikube.apiserver.limits import OBJECT_BYTES, check_values
from minikube.serving.limits import STALL_SECONDS
from minikube.serving.request import JSON, Request

Parsed = TypeVar("Parsed")

YAML, PROTOBUF = "application/yaml", "application/vnd.kubernetes.protobuf"


class HttpRequest(Request):
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        super().__init__(scope, receive, send)
        self.user: User = ANONYMOUS
        # For audit.
        self.sent: Any = None  # The body, once it has been parsed.
        self.audit_annotations: dict[str, str] = {}

    async def body(self, limit: int = OBJECT_BYTES) -> bytes:
        declared = self.header(b"content-length")
        size = int(declared) if declared.isdigit() and len(declared) < 20 else 0
        chunks: list[bytes] = []
        received = 0
        try:
            with self.connection.deadlines.within(STALL_SECONDS):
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


async def parse(parser: Callable[[bytes], Parsed], body: bytes) -> Parsed:
    """A large body is parsed on a thread, which takes turns with the event loop instead of holding it."""
    return parser(body) if len(body) < 64 << 10 else await asyncio.to_thread(parser, body)

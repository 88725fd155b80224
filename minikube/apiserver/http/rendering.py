"""Objects in the form that the client asked for: JSON or YAML; whole, as metadata alone, or as rows of a Table."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import orjson

from minikube.api import yaml
from minikube.api.errors import BadRequest, NotAcceptable
from minikube.api.kinds.columns import AGE, NAME, count
from minikube.api.resource import Json
from minikube.apiserver.http.request import PROTOBUF, YAML, HttpRequest
from minikube.apiserver.registry.catalog import Served
from minikube.apiserver.registry.reads import Page
from minikube.serving.replies import BytesReply, ChunkedReply
from minikube.serving.request import JSON
from minikube.store.protocol import Record

TABLE, METADATA = "Table", "PartialObjectMetadata"
SHAPES = {TABLE: TABLE, METADATA: METADATA, f"{METADATA}List": METADATA}
SCALE_COLUMNS = (NAME, count("Desired", "spec.replicas"), count("Available", "status.replicas"), AGE)
ITEMS_PER_PIECE = 16
PRETTY_USER_AGENTS = ("curl", "Wget", "Mozilla")


class Format(NamedTuple):
    media_type: str = JSON
    shape: str = ""  # TABLE, METADATA, or the object as it is.
    api_version: str = ""  # Of the shape.


@lru_cache(maxsize=128)
def _negotiate(accept: str, *, has_table: bool = True) -> Format | None:
    for offer in accept.split(","):
        media_type, *rest = (part.strip() for part in offer.split(";"))
        parameters = dict(part.partition("=")[::2] for part in rest)
        if media_type not in ("", "*/*", "application/*", JSON, YAML):
            continue
        media_type = YAML if media_type == YAML else JSON
        if "as" not in parameters:
            return Format(media_type)
        if parameters["as"] == TABLE and not has_table:
            continue
        if parameters["as"] in SHAPES and (version := parameters.get("v")) in ("v1", "v1beta1"):
            return Format(media_type, SHAPES[parameters["as"]], f"meta.k8s.io/{version}")
    # Kubernetes' clients read a reply by its Content-Type, so those that ask only for protobuf can take JSON.
    return Format() if PROTOBUF in accept and "as=" not in accept else None


def format_of(request: HttpRequest, *, has_table: bool = True) -> Format:
    if found := _negotiate(request.header(b"accept"), has_table=has_table):
        return found
    raise NotAcceptable(f"only the following media types are accepted: {JSON}, {YAML}")


def document(request: HttpRequest, value: object, code: int = 200) -> BytesReply:
    """Anything that is not a stored object. Even a client that accepts nothing suitable gets its error."""
    return _bytes_reply(
        request, orjson.dumps(value), (_negotiate(request.header(b"accept")) or Format()).media_type, code
    )


class Renderer:
    def __init__(self, request: HttpRequest, served: Served, *, has_table: bool = True) -> None:
        self._request = request
        self._served = served
        self._format = format_of(request, has_table=has_table)
        self._include = request.text("includeObject") or "Metadata"
        if self._format.shape == TABLE and self._include not in ("None", "Metadata", "Object"):
            raise BadRequest(f'includeObject must be None, Metadata or Object, not "{self._include}"')
        self._columns_sent = False

    def one(self, record: Record, code: int = 200) -> BytesReply:
        return _bytes_reply(self._request, self.encode(record), self._format.media_type, code)

    def scale(self, scale: Json) -> BytesReply:
        if self._format.shape != TABLE:
            return document(self._request, scale)
        metadata = {"kind": METADATA, "apiVersion": self._api_version, "metadata": scale["metadata"]}
        included = {"Metadata": metadata, "Object": scale}.get(self._include)
        table = self._envelope({"resourceVersion": scale["metadata"]["resourceVersion"]})
        table["columnDefinitions"] = [column.definition() for column in SCALE_COLUMNS]
        table["rows"] = [{"cells": [column.cell(scale) for column in SCALE_COLUMNS], "object": included}]
        return document(self._request, table)

    def encode(self, record: Record) -> bytes:
        """As JSON. Of the Tables in one watch, only the first describes its columns."""
        if self._format.shape != TABLE:
            return self._item(record)
        table = self._envelope({"resourceVersion": record.object["metadata"].get("resourceVersion", "")})
        return orjson.dumps({**table, "rows": [orjson.Fragment(self._item(record))]})

    def bookmark(self, metadata: Json) -> bytes:
        if self._format.shape == TABLE:
            return orjson.dumps({**self._envelope(metadata), "rows": []})
        kind, api_version = self._format.shape or self._served.resource.kind, self._api_version
        return orjson.dumps({"kind": kind, "apiVersion": api_version, "metadata": metadata})

    def many(self, page: Page) -> ChunkedReply:
        metadata = {
            "resourceVersion": str(page.revision or ""),
            "continue": page.resume,
            "remainingItemCount": page.remaining,
        }
        envelope = self._envelope({name: value for name, value in metadata.items() if value})
        field = "rows" if self._format.shape == TABLE else "items"
        is_as_stored = not self._format.shape and self._served.view is None
        items: Iterator[bytes] = map(attrgetter("json") if is_as_stored else self._item, page.records)
        if self._served.definition and not self._format.shape:
            envelope["metadata"].setdefault("continue", "")
        elif not self._format.shape:
            # As in Kubernetes, only the list items of a custom resource have a kind and an apiVersion.
            resource = self._served.resource
            head = orjson.dumps({"kind": resource.kind, "apiVersion": resource.api_version})[:-1] + b","
            items = (item.replace(head, b"{", 1) if item.startswith(head) else item for item in items)
        if self._format.media_type == YAML:
            return ChunkedReply(_yaml_list(envelope, field, items), YAML)
        return ChunkedReply((_pretty_list if _is_pretty(self._request) else _compact_list)(envelope, field, items))

    @property
    def _api_version(self) -> str:
        return self._format.api_version or self._served.resource.api_version

    def _envelope(self, metadata: Json) -> Json:
        served, shape = self._served, self._format.shape
        kind = {TABLE: TABLE, METADATA: f"{METADATA}List"}.get(shape, served.list_kind)
        envelope: Json = {"kind": kind, "apiVersion": self._api_version, "metadata": metadata}
        if shape == TABLE:
            columns = None if self._columns_sent else [column.definition() for column in served.rules.columns]
            envelope["columnDefinitions"], self._columns_sent = columns, True
        return envelope

    def _item(self, record: Record) -> bytes:
        if not self._format.shape:
            return self._served.json(record)
        if self._format.shape == METADATA:
            return orjson.dumps(self._metadata(record))
        included: object = None
        if self._include != "None":
            included = (
                self._metadata(record) if self._include == "Metadata" else orjson.Fragment(self._served.json(record))
            )
        return orjson.dumps({"cells": self._served.rules.cells(record.object), "object": included})

    def _metadata(self, record: Record) -> Json:
        metadata = record.object["metadata"]
        if record.managed_fields:
            metadata = {**metadata, "managedFields": orjson.Fragment(record.managed_fields)}
        return {"kind": METADATA, "apiVersion": self._format.api_version, "metadata": metadata}


def _is_pretty(request: HttpRequest) -> bool:
    return (
        request.flag("pretty")
        if request.values("pretty")
        else request.header(b"user-agent").startswith(PRETTY_USER_AGENTS)
    )


def _bytes_reply(request: HttpRequest, json: bytes, media_type: str, code: int) -> BytesReply:
    if media_type == YAML:
        return BytesReply(yaml.dump(orjson.loads(json)).encode(), code, YAML)
    return BytesReply((_indented(json) if _is_pretty(request) else json) + b"\n", code)


def _indented(json: bytes) -> bytes:
    return orjson.dumps(orjson.loads(json), option=orjson.OPT_INDENT_2)


def _compact_list(envelope: Json, field: str, items: Iterator[bytes]) -> Iterator[bytes]:
    yield orjson.dumps({**envelope, field: []}).removesuffix(b"]}")
    separator = b""
    while run := b",".join(islice(items, ITEMS_PER_PIECE)):
        yield separator
        yield run
        separator = b","
    yield b"]}\n"


def _pretty_list(envelope: Json, field: str, items: Iterable[bytes]) -> Iterator[bytes]:
    yield orjson.dumps({**envelope, field: []}, option=orjson.OPT_INDENT_2).removesuffix(b"]\n}")
    separator = b""
    for item in items:
        yield separator + (b"\n" + _indented(item)).replace(b"\n", b"\n    ")
        separator = b","
    yield b"\n  ]\n}\n" if separator else b"]\n}\n"


def _yaml_list(envelope: Json, field: str, items: Iterable[bytes]) -> Iterator[bytes]:
    yield f"{yaml.dump(envelope)}{field}:".encode()
    opening = "\n"
    for item in items:
        yield (opening + yaml.dump([orjson.loads(item)])).encode()
        opening = ""
    if opening:
        yield b" []\n"

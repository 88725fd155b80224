"""Converts custom objects between the versions of their definition.

A request sees custom objects only at the version in its URL. They are converted as they leave the store, a batch at a
time, and again just before they enter it. As on Kubernetes, an object gets the defaults of the version that it is
stored at, and loses the fields that a version it is converted to does not have.
"""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache

from minikube.api.errors import ApiError, BadRequest, TooManyRequests
from minikube.api.resource import Json
from minikube.api.schema import Schema, custom_schema, decode, validate_custom
from minikube.apiserver.limits import REQUESTS_IN_FLIGHT
from minikube.apiserver.outbound import Outbound
from minikube.store.protocol import Record
from minikube.store.records import record_of

CACHE_BYTES = 16 << 20
# One call of a webhook stays below the 1 MiB that aiohttp, and so kopf, accepts by default.
BATCH_BYTES = 512 << 10

# The converter, the wanted version and the stored JSON. That has the revision in it, and unlike a revision alone
# it cannot be mistaken for a trial's.
CacheKey = tuple["Converter", str, bytes]


class Cache:
    """The latest conversions of all definitions, and those that are under way."""

    def __init__(self) -> None:
        self.pending: dict[CacheKey, asyncio.Event] = {}
        self.waiting: Counter[str] = Counter()  # By definition: the callers that wait for its webhook.
        self._records: OrderedDict[CacheKey, Record] = OrderedDict()
        self._size = 0

    def get(self, key: CacheKey) -> Record | None:
        if record := self._records.get(key):
            self._records.move_to_end(key)
        return record

    def put(self, key: CacheKey, record: Record) -> None:
        self._remove(key)
        self._records[key] = record
        self._size += len(key[2]) + len(record.json)
        while self._size > CACHE_BYTES:
            self._remove(next(iter(self._records)))

    def forget(self, definition: str) -> None:
        for key in [key for key in self._records if key[0].name == definition]:
            self._remove(key)

    def _remove(self, key: CacheKey) -> None:
        if record := self._records.pop(key, None):
            self._size -= len(key[2]) + len(record.json)


class Converter:
    """For one revision of one definition. Versions are named as in an object's `apiVersion`."""

    def __init__(self, definition: Json, outbound: Outbound, shared: Cache) -> None:
        spec = definition["spec"]
        conversion = spec.get("conversion", {})
        self.name: str = definition["metadata"]["name"]
        self.versions = {f"{spec['group']}/{version['name']}": version for version in spec["versions"]}
        self.storage_version = next(name for name, version in self.versions.items() if version.get("storage"))
        self.webhook: Json | None = conversion["webhook"] if conversion.get("strategy") == "Webhook" else None
        self.schema = cache(lambda version: custom_schema(self.versions[version]["schema"]["openAPIV3Schema"]))
        self._schema_without_defaults = cache(lambda version: _without_defaults(self.schema(version)))
        self._revision = int(definition["metadata"]["resourceVersion"])
        self._outbound = outbound
        self._cache = shared

    async def read(self, records: Sequence[Record], version: str) -> Sequence[Record]:
        """The stored records at `version`, with their revisions and managed fields."""
        others = [b'"%s"' % other.encode() for other in self.versions if other != version]
        result = list(records)
        batch: list[int] = []
        size = 0
        for index, record in enumerate(records):
            # Most were written at this version, under this schema, and name no other.
            is_current = record.revision > self._revision and record.object["apiVersion"] == version
            if is_current and not (others and any(other in record.json for other in others)):
                continue
            if cached := self._cache.get((self, version, record.json)):
                result[index] = cached
                continue
            if batch and size + len(record.json) > BATCH_BYTES:
                await self._read_batch(result, batch, version)
                await asyncio.sleep(0)
                batch, size = [], 0
            batch.append(index)
            size += len(record.json)
        if batch:
            await self._read_batch(result, batch, version)
        return result

    async def convert(self, obj: Json, version: str) -> Json:
        return (await self._convert_all([obj], version))[0]

    async def to_storage(self, obj: Json) -> Json:
        converted = await self.convert(obj, self.storage_version)
        return obj if converted is obj else self._defaulted(converted)

    async def _read_batch(self, records: list[Record], indexes: Sequence[int], version: str) -> None:
        """Replace the records at these indexes. Watches wake together, so only the first calls the webhook."""
        keys = {index: (self, version, records[index].json) for index in indexes}
        for other_reader in {self._cache.pending[key] for key in keys.values() if key in self._cache.pending}:
            with self._waiting():
                await other_reader.wait()
        for index in indexes:
            if cached := self._cache.get(keys[index]):
                records[index] = cached
                del keys[index]
        done = asyncio.Event()
        self._cache.pending |= dict.fromkeys(keys.values(), done)
        try:
            converted = await self._convert_all([self._stored_object(records[index]) for index in keys], version)
            for (index, key), obj in zip(keys.items(), converted, strict=True):
                if obj != (stored := records[index]).object:
                    records[index] = record_of(stored.revision, stored.key, obj, stored.managed_fields)
                self._cache.put(key, records[index])
        finally:
            done.set()
            for key in keys.values():
                self._cache.pending.pop(key, None)

    async def _convert_all(self, objects: Sequence[Json], version: str) -> list[Json]:
        foreign = [obj for obj in objects if obj["apiVersion"] != version]
        if foreign and self.webhook:
            from minikube.apiserver.registry import conversion_review

            with self._waiting():
                converted = await conversion_review.call(self._outbound, self.webhook, foreign, version)
        else:
            converted = [{**obj, "apiVersion": version} for obj in foreign]
        try:
            pruned = iter([decode(self._schema_without_defaults(version), obj)[0] for obj in converted])
        except BadRequest as error:
            raise ApiError(f"cannot convert an object of {self.name} to {version}: {error.message}") from None
        return [obj if obj["apiVersion"] == version else next(pruned) for obj in objects]

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        """Each webhook has a limit of its own, so that one that hangs cannot use up the server's."""
        waiting = self._cache.waiting
        if waiting[self.name] >= REQUESTS_IN_FLIGHT:
            why = f"{waiting[self.name]} are already waiting for the conversion webhook of {self.name}"
            raise TooManyRequests(f"Too many requests, please try again later: {why}", {"retryAfterSeconds": 1})
        waiting[self.name] += 1
        try:
            yield
        finally:
            waiting[self.name] -= 1
            if not waiting[self.name]:
                del waiting[self.name]

    def _stored_object(self, record: Record) -> Json:
        """With the fields and defaults that its version has now.

        Format 1 has objects that were given the storage version's name without being converted. Such an object does
        not fit that version, but fits one that its managed fields show it was written at.
        """
        obj, managed = record.object, record.managed_fields
        named = obj["apiVersion"]
        written_at = [
            version for version in self.versions if version != named and b'"%s"' % version.encode() in managed
        ]
        if written_at and not self._fits(obj, named):
            obj = next(({**obj, "apiVersion": version} for version in written_at if self._fits(obj, version)), obj)
        return self._defaulted(obj)

    def _fits(self, obj: Json, version: str) -> bool:
        if version not in self.versions:
            return False
        try:
            decoded, unknown = decode(self.schema(version), obj)
        except BadRequest:
            return False
        return not unknown and all(
            cause.reason != "FieldValueTypeInvalid" for cause in validate_custom(self.schema(version), decoded, None)
        )

    def _defaulted(self, obj: Json) -> Json:
        if obj["apiVersion"] in self.versions:
            with suppress(BadRequest):  # It must stay readable, so that it can be corrected or deleted.
                return decode(self.schema(obj["apiVersion"]), obj)[0]
        return obj


def _without_defaults(schema: Schema) -> Schema:
    if not schema.custom:
        return schema
    fields = {name: _without_defaults(field) for name, field in schema.fields.items()}
    return replace(schema, default=None, fields=fields, items=schema.items and _without_defaults(schema.items))

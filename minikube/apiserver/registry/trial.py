"""A store to try writes on. It shows a real store with those writes on top, and the real one never sees them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from minikube.api.resource import Key
from minikube.store.protocol import Change, Record, Store
from minikube.store.records import record_at


class TrialStore:
    is_shared = False

    def __init__(self, real: Store) -> None:
        self._real = real
        self._writes = 0
        self._written: dict[str, dict[Key, Record | None]] = defaultdict(dict)
        self._observers: dict[str, list[Callable[[Change], None]]] = defaultdict(list)

    @property
    def revision(self) -> int:
        return self._real.revision + self._writes

    async def sync(self) -> None:
        """The real store is synced once, before the trial."""

    def write_problem(self) -> str | None:
        return None

    def collections(self) -> Sequence[str]:
        return [*{*self._real.collections(), *self._written}]

    def get(self, collection: str, key: Key) -> Record | None:
        written = self._written[collection]
        return written[key] if key in written else self._real.get(collection, key)

    def list(self, collection: str, namespace: str = "", *, at: int | None = None) -> Sequence[Record]:
        records: dict[Key, Record | None] = {record.key: record for record in self._real.list(collection, namespace)}
        records |= {key: r for key, r in self._written[collection].items() if namespace in ("", key.namespace)}
        return [record for key in sorted(records) if (record := records[key])]

    async def put(
        self,
        collection: str,
        key: Key,
        obj: dict[str, Any],
        managed_fields: bytes = b"",
        *,
        expected: int,
        counted_at: int | None = None,
    ) -> Record:
        return self._write(collection, key, obj, managed_fields, deleted=False)

    async def delete(self, collection: str, key: Key, *, expected: int, marked: dict[str, Any] | None = None) -> Record:
        return self._write(collection, key, marked or {"metadata": {}}, b"", deleted=True)

    def watch(self, collection: str, since: int, **_: object) -> NoReturn:
        raise NotImplementedError("a trial cannot be watched")

    def observe(self, collection: str, observer: Callable[[Change], None]) -> None:
        """Only of the trial's writes: the real store's indexes already have the rest."""
        self._observers[collection].append(observer)

    def _write(self, collection: str, key: Key, obj: dict[str, Any], managed: bytes, *, deleted: bool) -> Record:
        self._writes += 1
        change = Change(self.get(collection, key), record_at(self.revision, key, obj, managed), deleted)
        self._written[collection][key] = None if deleted else change.after
        for observer in self._observers[collection]:
            observer(change)
        return change.after

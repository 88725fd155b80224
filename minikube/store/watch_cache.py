"""What every back end reads from: the committed objects, their recent history, and the watches."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import attrgetter

from minikube.api.errors import Expired
from minikube.api.resource import Key
from minikube.api.resources import EVENTS
from minikube.store.protocol import Change, Record, Watch
from minikube.store.watch import BufferedWatch

log = logging.getLogger(__name__)

HISTORY_BYTES = 16 << 20
HISTORY_SECONDS = 300

Contents = Mapping[str, Mapping[Key, Record]]


@dataclass
class Collection:
    namespaces: dict[str, dict[str, Record]] = field(default_factory=dict)
    history: deque[Change] = field(default_factory=deque)  # Of undecoded records, since few are read again.
    compacted: int = 0  # `history` holds every change after this revision.
    # By the namespace and name that they ask for ("" is any), so that a change is offered only to those.
    watches: dict[tuple[str, str], set[BufferedWatch]] = field(default_factory=dict)
    observers: list[Callable[[Change], None]] = field(default_factory=list)

    def apply(self, change: Change, *, undecoded: bool = False) -> None:
        namespace, name = change.after.key
        records = self.namespaces.setdefault(namespace, {})
        if change.deleted:
            del records[name]
            if not records:
                del self.namespaces[namespace]
        else:
            records[name] = change.after.undecoded() if undecoded else change.after
        for observer in self.observers:
            try:
                observer(change)
            except Exception:  # The write is already durable, so its watchers must still be told.
                log.exception("an index failed on %s", change.after.key)


class WatchCache:
    def __init__(self) -> None:
        self._revision = 1  # To clients, "0" means any revision.
        self._loaded_at = 0
        self._aged_out = 0  # The revision of the newest change that has left the history for its age.
        self._collections: dict[str, Collection] = defaultdict(Collection)
        self._oldest_first: deque[tuple[Collection, float]] = deque()  # Where and when each change entered the history.
        self._history_bytes = 0

    @property
    def revision(self) -> int:
        return self._revision

    def collections(self) -> Sequence[str]:
        return [name for name, collection in self._collections.items() if collection.namespaces]

    def get(self, collection: str, key: Key) -> Record | None:
        records = self._collections[collection].namespaces.get(key.namespace)
        return records.get(key.name) if records else None

    def list(self, collection: str, namespace: str = "", *, at: int | None = None) -> Sequence[Record]:
        if at is not None and at < self._aged_out:  # As etcd compacts: whether or not this collection has changed.
            raise Expired(f"too old resource version: {at} ({self._aged_out})")
        namespaces = self._collections[collection].namespaces
        if not namespaces and at is None:
            return ()
        listed: list[Record] = []
        for wanted in [namespace] if namespace else sorted(namespaces):
            records = namespaces.get(wanted, {})
            listed += map(records.__getitem__, sorted(records))
        # Newest first, so that each key is left with what its oldest later change replaced.
        undone = {} if at is None else {c.after.key: c.before for c in self._after(at, collection, namespace, "")}
        if undone:
            listed = [record for record in listed if record.key not in undone]
            listed += filter(None, undone.values())
            listed.sort(key=attrgetter("key"))
        return listed

    def watch(
        self,
        collection: str,
        since: int,
        *,
        namespace: str = "",
        name: str = "",
        wanted: Callable[[Change], bool] | None = None,
    ) -> Watch:
        missed = [*self._after(since, collection, namespace, name)]
        watches = self._collections[collection].watches

        def detach(watch: BufferedWatch) -> None:
            peers = watches.get((namespace, name), set())
            peers.discard(watch)
            if not peers:
                watches.pop((namespace, name), None)

        watch = BufferedWatch(since, missed[::-1], wanted, lambda: self._revision, detach)
        watches.setdefault((namespace, name), set()).add(watch)
        return watch

    def observe(self, collection: str, observer: Callable[[Change], None]) -> None:
        for record in self.list(collection):
            observer(Change(None, record))
        self._collections[collection].observers.append(observer)

    def _publish(self, collection_name: str, record: Record, *, deleted: bool) -> None:
        """Show readers a durable write. Back ends call this in revision order."""
        collection = self._collections[collection_name]
        change = Change(self.get(collection_name, record.key), record, deleted)
        self._revision = record.revision
        collection.apply(change, undecoded=collection_name == EVENTS.name)  # They are many, and most are never read.
        self._add_to_history(collection, change)
        if watches := collection.watches:
            namespace, name = record.key
            for scope in {("", ""), (namespace, ""), ("", name), (namespace, name)}:
                if scope in watches:
                    for watch in tuple(watches[scope]):
                        watch.offer(change)

    def _load(self, contents: Contents, revision: int) -> None:
        """Jump to a state whose history is unknown, so that every watcher must list again."""
        self._revision = self._loaded_at = max(revision, self._revision)
        for name in {*contents, *self._collections}:
            collection, records = self._collections[name], contents.get(name, {})
            for gone in [record for record in self.list(name) if record.key not in records]:
                collection.apply(Change(gone, gone, deleted=True))
            for key, record in records.items():
                before = self.get(name, key)
                if before is None or before.json != record.json:
                    collection.apply(Change(before, record))
            for watch in [watch for peers in collection.watches.values() for watch in peers]:
                watch.expire(f"too old resource version: {watch.revision} ({revision})")

    def _after(self, revision: int, collection_name: str, namespace: str, name: str) -> Iterator[Change]:
        """The changes after `revision`, newest first."""
        collection = self._collections[collection_name]
        if revision < (oldest := max(collection.compacted, self._loaded_at)):
            raise Expired(f"too old resource version: {revision} ({oldest})")
        recent = takewhile(lambda change: change.after.revision > revision, reversed(collection.history))
        return (c for c in recent if namespace in ("", c.after.key.namespace) and name in ("", c.after.key.name))

    def _add_to_history(self, collection: Collection, change: Change) -> None:
        before, now = change.before, time.monotonic()
        collection.history.append(Change(before and before.undecoded(), change.after.undecoded(), change.deleted))
        self._oldest_first.append((collection, now))
        self._history_bytes += len(change.after.json)
        while self._history_bytes > HISTORY_BYTES or (
            self._oldest_first and now - self._oldest_first[0][1] > HISTORY_SECONDS
        ):
            oldest, entered = self._oldest_first.popleft()
            forgotten = oldest.history.popleft().after
            if now - entered > HISTORY_SECONDS:
                self._aged_out = forgotten.revision
            oldest.compacted = forgotten.revision
            self._history_bytes -= len(forgotten.json)

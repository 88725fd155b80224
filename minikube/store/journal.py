"""The latest state of every object, in one SQLite file. Every call blocks, and `append` returns after fsync.

A batch is one statement, with triggers doing the rest. That is for speed: Python gives up the interpreter lock
around each statement, and a busy event loop is slow to hand it back.

SQLite takes a damaged or missing write-ahead log for one that ends early, and says nothing. So for as long as
there is a log, a receipt beside it names a revision that the journal is known to have reached.
"""

import os
import sqlite3
import time
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from minikube.api.errors import ApiError, InsufficientStorage, MkubeError
from minikube.api.resource import Key
from minikube.api.resources import PERSISTENT_VOLUMES
from minikube.store.protocol import Record
from minikube.store.records import decode
from minikube.store.reserve import Reserve
from minikube.store.watch_cache import Contents

FORMAT = 1
LARGEST_BATCH = 128
PAGE_BYTES = 4096
# Free space is looked at only after this much time or data, since each system call gives up the interpreter lock.
CHECK_SECONDS, CHECK_BYTES = 0.02, 256 << 10
TOP_UP_SECONDS = 1
SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
BEGIN;
PRAGMA user_version = {FORMAT};
CREATE TABLE objects (
    collection TEXT, namespace TEXT, name TEXT, revision INTEGER, json BLOB, crc32 INTEGER,
    PRIMARY KEY (collection, namespace, name)
);
CREATE TABLE latest (revision INTEGER);
INSERT INTO latest VALUES (1);
CREATE VIEW writes AS SELECT * FROM objects;
CREATE TRIGGER write INSTEAD OF INSERT ON writes BEGIN
    DELETE FROM objects WHERE (collection, namespace, name) = (NEW.collection, NEW.namespace, NEW.name);
    INSERT INTO objects
        SELECT NEW.collection, NEW.namespace, NEW.name, NEW.revision, NEW.json, NEW.crc32 WHERE NEW.json NOT NULL;
    UPDATE latest SET revision = NEW.revision;
END;
COMMIT;
"""


class Write(NamedTuple):
    collection: str
    record: Record
    deleted: bool
    before: Record | None = None
    marked: Record | None = None  # An update just before a deletion. Watchers see it, but the disk need not.

    @property
    def is_small_update(self) -> bool:
        return self.before is not None and len(self.record.json) <= len(self.before.json) + PAGE_BYTES

    @property
    def is_part_of_deletion(self) -> bool:
        """Also a controller's step towards one: releasing a volume, orphaning, or removing a finalizer."""
        if self.deleted or self.before is None:
            return self.deleted
        old, new = self.before.object["metadata"], self.record.object["metadata"]
        return (
            "deletionTimestamp" in new
            or self.collection == PERSISTENT_VOLUMES.name
            or any(len(new.get(name) or ()) < len(old.get(name) or ()) for name in ("ownerReferences", "finalizers"))
        )


class Journal:
    def __init__(self, path: Path, *, fsync: bool = True) -> None:
        """Without `fsync`, writes outlive the process but not the machine."""
        self.path = path
        self._fsync = fsync
        self._receipt = path.with_name(f"{path.name}-receipt")
        self._writer: sqlite3.Connection | None = None
        self._receipt_fd: int | None = None
        self._reserve = Reserve(path)
        self._next_check = self._next_top_up = 0.0
        self._unchecked_bytes = 0

    def load(self) -> tuple[Contents, int]:
        """Every object, and the latest revision. It reads only, so a file that it refuses is left as it was."""
        try:
            if not self.path.exists():
                self._create()
            with closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)) as database:
                return self._read(database)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:  # A missing table.
                raise self._damaged(str(error)) from error
            raise MkubeError(f"cannot open {self.path}: {error}; check the disk's free space and rights") from error
        except sqlite3.DatabaseError as error:
            raise self._damaged(str(error)) from error

    def admit(self, writes: list[Write]) -> tuple[list[Write], list[Write]]:
        """Those that may be appended, and those that are refused because the disk is full.

        Then deletions still go through. So do small updates, such as heartbeats, while they cannot use up the reserve.
        """
        if self._has_room(sum(len(write.record.json) for write in writes)):
            return writes, []
        log_is_reusable = self._checkpoint()
        if not log_is_reusable:
            with self._reserve.borrowed():
                log_is_reusable = self._checkpoint()
        admitted: list[Write] = []
        refused: list[Write] = []
        for write in writes:
            fits = write.is_part_of_deletion or (log_is_reusable and write.is_small_update)
            (admitted if fits else refused).append(write)
        return admitted, refused

    def disk_full(self) -> InsufficientStorage:
        return InsufficientStorage(
            f"nothing was written: the disk that holds {self.path} is full; writes resume once it has room. "
            "Deleting still works, and `mkube why` shows what takes the space"
        )

    def append(self, writes: Sequence[Write]) -> None:
        """Make all the writes durable, or none."""
        values: list[object] = []
        for collection, record, deleted, *_ in writes:
            stored = (None, None) if deleted else (record.json, zlib.crc32(record.json))
            values += (collection, *record.key, record.revision, *stored)
        try:
            self._connection().execute(f"INSERT INTO writes VALUES {','.join(['(?,?,?,?,?,?)'] * len(writes))}", values)
        except sqlite3.Error as error:
            if self._is_full(error):
                raise self.disk_full() from error
            raise ApiError(f"cannot write to {self.path}: {error}; check the disk") from error

    def write_receipt(self, revision: int) -> None:
        """For a revision that is durable. One that is late or lost only claims less, so it needs no fsync."""
        with suppress(OSError):
            if self._receipt_fd is None:
                self._receipt_fd = os.open(self._receipt, os.O_WRONLY | os.O_CREAT, 0o600)
            os.pwrite(self._receipt_fd, b"%20d\n" % revision, 0)

    def close(self) -> None:
        if self._receipt_fd is not None:
            os.close(self._receipt_fd)
            self._receipt_fd = None
        if self._writer:
            self._reserve.release()  # For the last checkpoint, and for the next start.
            self._writer.close()
            self._writer = None
            if not self.path.with_name(f"{self.path.name}-wal").exists():
                self._receipt.unlink(missing_ok=True)

    def _connection(self) -> sqlite3.Connection:
        if self._writer is None:
            writer = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
            writer.execute(f"PRAGMA synchronous = {'FULL' if self._fsync else 'OFF'}")
            writer.execute(f"PRAGMA wal_autocheckpoint = {self._reserve.checkpoint_bytes() // PAGE_BYTES}")
            self._writer = writer
        return self._writer

    def _has_room(self, size: int) -> bool:
        now = time.monotonic()
        self._unchecked_bytes += size
        if now < self._next_check and self._unchecked_bytes < CHECK_BYTES:
            return True
        if not self._reserve.has_room_for(2 * size):  # In the log, and then in the database.
            self._next_check = self._next_top_up = 0
            return False
        if now >= self._next_top_up:
            with suppress(sqlite3.Error):  # `append` meets it again, and reports it.
                self._connection().execute("SELECT * FROM latest").fetchall()  # Opens the log.
                self._reserve.top_up()
            self._next_top_up = now + TOP_UP_SECONDS
        self._next_check, self._unchecked_bytes = now + CHECK_SECONDS, 0
        return True

    def _checkpoint(self) -> bool:
        """Whether all of the log is now in the database, so that the next commit starts it over."""
        try:
            busy, logged, copied = self._connection().execute("PRAGMA wal_checkpoint").fetchone()
        except sqlite3.Error:
            return False
        return not busy and logged == copied

    def _create(self) -> None:
        """Build it aside, so that a journal that exists but is empty can only be a damaged one."""
        draft = self.path.with_suffix(".new")
        # SQLite would replay a removed journal's write-ahead log into the new one.
        for leftover in (*self.path.parent.glob(f"{draft.name}*"), *self.path.parent.glob(f"{self.path.name}-*")):
            leftover.unlink()
        draft.touch(mode=0o600)
        with closing(sqlite3.connect(draft)) as database:
            database.executescript(SCHEMA)
        if self._fsync:
            flush(draft)
        draft.rename(self.path)
        if self._fsync:
            flush(self.path.parent)

    def _read(self, database: sqlite3.Connection) -> tuple[Contents, int]:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise MkubeError(
                f"{self.path} has format {version}, and this mkube reads formats up to {FORMAT}; "
                "it was left untouched: upgrade mkube to open it"
            )
        (result,) = database.execute("PRAGMA quick_check(1)").fetchone()
        if result != "ok":
            raise self._damaged(result.splitlines()[-1])
        contents: dict[str, dict[Key, Record]] = defaultdict(dict)
        for collection, namespace, name, revision, json, crc32 in database.execute("SELECT * FROM objects"):
            key = Key(namespace, name)
            if not isinstance(json, bytes) or zlib.crc32(json) != crc32:
                raise self._damaged(f"the checksum of {collection} {key} is wrong")
            contents[collection][key] = decode(revision, key, json)
        (latest,) = database.execute("SELECT revision FROM latest").fetchone()
        self._check_receipt(latest)
        return contents, latest

    def _check_receipt(self, latest: int) -> None:
        with suppress(OSError, ValueError):
            if (reached := int(self._receipt.read_bytes())) > latest:
                how = f"it ends at revision {latest} but had reached {reached}"
                raise self._damaged(how, f"remove {self._receipt} to go on without the lost writes, ")

    def _damaged(self, how: str, another_fix: str = "") -> MkubeError:
        return MkubeError(
            f"{self.path} is damaged ({how}) and was left untouched; {another_fix}restore a snapshot, "
            f"put back a copy of it in place of every {self.path.name}* file, or start afresh with `mkube down --purge`"
        )

    def _is_full(self, error: sqlite3.Error) -> bool:
        return error.sqlite_errorcode == sqlite3.SQLITE_FULL or not self._reserve.has_room_for(0)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

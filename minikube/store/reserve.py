"""Disk space that the journal sets aside, so that whatever fills the disk can still be deleted.

A spare file alone would not do: a pod that keeps writing takes the space as soon as the file is removed. So SQLite's
write-ahead log is allocated ahead, at twice the size at which it starts over, and a commit needs no new blocks.
Starting over takes a checkpoint, for which the database may have to grow. The spare file is given up for that.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LOG_BYTES = 4 << 20
LEAST_FREE_BYTES = 64 << 10  # With less, the disk counts as full.


class Reserve:
    def __init__(self, journal: Path) -> None:
        self._folder = journal.parent
        self._log = journal.with_name(f"{journal.name}-wal")
        self._spare = journal.with_name(f"{journal.name}-reserve")

    def checkpoint_bytes(self) -> int:
        """The size at which the log should start over. A small disk gets a small reserve."""
        disk = os.statvfs(self._folder)
        return min(LOG_BYTES, disk.f_blocks * disk.f_frsize // 32) or LOG_BYTES

    def has_room_for(self, size: int) -> bool:
        return self._free_bytes() >= LEAST_FREE_BYTES + size

    def top_up(self) -> None:
        """Call it while SQLite has the log open. It leaves some space free, which a starting cluster needs."""
        size = self.checkpoint_bytes()
        self._grow(self._log, 2 * size, leaving=size // 4)
        self._grow(self._spare, size, leaving=size // 4)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Free the spare file within the block, and take back what is left."""
        self.release()
        try:
            yield
        finally:
            self._grow(self._spare, self.checkpoint_bytes(), leaving=0)

    def release(self) -> None:
        self._spare.unlink(missing_ok=True)

    def _grow(self, path: Path, wanted: int, *, leaving: int) -> None:
        # Another writer may get there first, and the next call tries again.
        # SQLite holds no lock on its log that closing this would drop, and reads zeros as the log's end.
        with suppress(OSError), open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if (more := min(wanted - size, self._free_bytes() - leaving)) > 0:
                os.posix_fallocate(file.fileno(), size, more)

    def _free_bytes(self) -> int:
        disk = os.statvfs(self._folder)
        return disk.f_bavail * disk.f_frsize if disk.f_blocks else 2**62  # Some file systems report no sizes.

"""A disk small enough to fill."""

from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.clusters import run


@dataclass
class Disk:
    filler: Path

    def fill(self):
        with suppress(OSError), self.filler.open("ab", buffering=0) as filler:
            for _ in range(100_000):
                filler.write(bytes(4096))

    def free(self):
        self.filler.unlink()


@contextmanager
def small_disk(folder, size):
    run("mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "tmpfs", folder)
    try:
        yield Disk(folder / "filler")
    finally:
        run("umount", "--lazy", folder)

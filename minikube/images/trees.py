"""The cache of unpacked images, which many processes share.

An image is kept as one finished file tree, named by the digests of its layers. Overlayfs could stack the layers
itself, but its whiteouts cannot be stored on every file system (not on overlayfs), and links across layers go
wrong. Images still share their common base: a tree is also kept after each large layer, and later ones start as
hard links to it.

A tree appears by a rename, so it is whole or absent. Two kinds of flock keep it from vanishing: a shared one on
the folder `work` while anybody is adding to it, and a shared one on the tree itself while a container uses it.
"""

import ctypes
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

_WORTH_SHARING_BYTES = 8 * 2**20


class Layer(NamedTuple):
    digest: str  # Of the uncompressed archive.
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]


def chain(digests: Sequence[str]) -> list[str]:
    """The names of the trees that no layer, the first, the first two and so on add up to."""
    return [hashlib.sha256(" ".join(digests[:count]).encode()).hexdigest() for count in range(len(digests) + 1)]


@contextmanager
def _locked(path: Path, how: int) -> Iterator[int]:
    fd = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(fd, how)
        yield fd
    finally:
        os.close(fd)


class Trees:
    def __init__(self, folder: Path) -> None:
        self._store, self._trees, self._work = folder, folder / "trees", folder / "work"

    def path(self, name: str) -> Path:
        return self._trees / name

    def is_in_use(self, name: str) -> bool:
        with suppress(BlockingIOError), _locked(self.path(name), fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
        return True

    def depth_cached(self, digests: Sequence[str]) -> int:
        """How many of the lowest layers need not be fetched."""
        return max((count for count, name in enumerate(chain(digests)) if self.path(name).exists()), default=0)

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """A temporary folder. While it exists, no tree is collected."""
        # Images hold setuid programs, which no other user may reach.
        for folder in (self._store, self._trees, self._work):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _locked(self._work, fcntl.LOCK_SH):
            folder = Path(tempfile.mkdtemp(dir=self._work))
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def build(self, layers: Sequence[Layer], workspace: Path) -> None:
        """Blocks. Nothing enters the cache unless every layer is sound."""
        from minikube.images.unpack import apply_layer, link_tree  # Here, as most runs unpack nothing.

        digests = [layer.digest for layer in layers]
        names, done = chain(digests), self.depth_cached(digests)
        if self.path(names[-1]).exists():
            return
        root, finished = new_root(workspace), {}
        if done:
            link_tree(str(self.path(names[done])), str(root))
        for layer, name in zip(layers[done:], names[done + 1 :], strict=True):
            with layer.open() as file:
                apply_layer(str(root), file, layer.digest)
            if layer.size >= _WORTH_SHARING_BYTES and name != names[-1]:
                finished[name] = new_root(workspace)
                link_tree(str(root), str(finished[name]))
        _sync_file_system(self._work)  # Or a power failure could leave a tree of empty files, trusted for ever.
        for name, tree in (finished | {names[-1]: root}).items():
            self.admit(name, tree)

    def admit(self, name: str, root: Path) -> None:
        try:
            root.rename(self.path(name))
        except OSError:
            if not self.path(name).exists():  # Otherwise another process was quicker.
                raise

    def collect(self, wanted: Callable[[], Collection[str]]) -> int:
        """Remove the trees that are neither wanted nor in use, and count them. Gives way to anybody who is adding."""
        if not self._work.exists():
            return 0
        count, trash = 0, self._store / "trash"
        with suppress(BlockingIOError), _locked(self._work, fcntl.LOCK_EX | fcntl.LOCK_NB):
            keep = wanted()
            trash.mkdir(exist_ok=True)
            for abandoned in self._work.iterdir():
                abandoned.rename(trash / os.urandom(8).hex())
            for tree in self._trees.iterdir():
                if tree.name not in keep:
                    with suppress(BlockingIOError), _locked(tree, fcntl.LOCK_EX | fcntl.LOCK_NB):
                        tree.rename(trash / os.urandom(8).hex())
                        count += 1
        for each in trash.glob("*"):  # The slow part, with the lock let go.
            shutil.rmtree(each, ignore_errors=True)
        return count


def new_root(workspace: Path) -> Path:
    root = Path(tempfile.mkdtemp(dir=workspace))
    root.chmod(0o755)
    return root


def _sync_file_system(path: Path) -> None:
    with _locked(path, fcntl.LOCK_SH) as fd:
        ctypes.CDLL(None).syncfs(fd)

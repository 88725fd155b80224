"""The cache of unpacked images, which many processes share.

An image is kept as one finished file tree, named by the digests of its layers. Overlayfs could stack the layers
itself, but its whiteouts cannot be stored on every file system (not on overlayfs), and links across layers go
wrong. Images still share their common base: a tree is also kept after each large layer, and later ones start as
hard links to it.

A tree appears by a rename, so it is complete or absent. Garbage collection respects three flocks, which the kernel
releases when their process dies: one on the folder `work` while anybody is adding to the cache, one on each
workspace in that folder while its load or pull runs, and one on a tree while a container uses it.
"""

import ctypes
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

_WORTH_SHARING_BYTES = 8 * 2**20
_WORKSPACE_PREFIX = "workspace-"


class Layer(NamedTuple):
    digest: str  # Of the uncompressed archive.
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]


def tree_names(digests: Sequence[str]) -> list[str]:
    """The name of the tree for each prefix of the layers: none, the first, the first two, and so on."""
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
        self._trash = folder / "trash"

    def path(self, name: str) -> Path:
        return self._trees / name

    def is_in_use(self, name: str) -> bool:
        with suppress(BlockingIOError), _locked(self.path(name), fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
        return True

    def hold(self, name: str) -> AbstractContextManager[object]:
        """Keep a tree from being collected."""
        return _locked(self.path(name), fcntl.LOCK_SH)

    def cached_layers(self, digests: Sequence[str]) -> int:
        """How many of the lowest layers need not be fetched."""
        return max((count for count, name in enumerate(tree_names(digests)) if self.path(name).exists()), default=0)

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """A temporary folder. While it exists, no tree is collected."""
        # Images hold setuid programs, which no other user may reach.
        for folder in (self._store, self._trees, self._work, self._trash):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _locked(self._work, fcntl.LOCK_SH), ExitStack() as locks:
            while True:  # Until it is locked, another process may remove it as abandoned.
                folder = Path(tempfile.mkdtemp(prefix=_WORKSPACE_PREFIX, dir=self._work))
                with suppress(FileNotFoundError):
                    locks.enter_context(_locked(folder, fcntl.LOCK_SH))
                if folder.exists():
                    break
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def remove_abandoned(self) -> None:
        """Blocks. Delete the workspaces of killed processes, and empty the trash."""
        for folder in self._work.glob(f"{_WORKSPACE_PREFIX}*"):
            with suppress(BlockingIOError, FileNotFoundError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(folder, ignore_errors=True)
        for each in self._trash.glob("*"):
            shutil.rmtree(each, ignore_errors=True)

    def build(self, layers: Sequence[Layer], workspace: Path) -> None:
        """Blocks. Nothing enters the cache unless every layer is valid."""
        from minikube.images.unpack import apply_layer, link_tree  # Here, as most runs unpack nothing.

        digests = [layer.digest for layer in layers]
        names, done = tree_names(digests), self.cached_layers(digests)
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
        self.commit_durably(finished | {names[-1]: root})

    def commit_durably(self, roots: Mapping[str, Path]) -> None:
        _sync_file_system(self._work)  # Or a power failure could leave a tree of empty files, trusted for ever.
        for name, root in roots.items():
            self.commit(name, root)

    def commit(self, name: str, root: Path) -> None:
        try:
            root.rename(self.path(name))
        except OSError:
            if not self.path(name).exists():  # Otherwise another process was quicker.
                raise

    def collect(self, wanted: Callable[[], Collection[str]]) -> int:
        """Remove the trees that are neither wanted nor in use, and count them. None goes while anybody is adding."""
        if not self._work.exists():
            return 0
        self.remove_abandoned()  # First, since the rest needs a little free space.
        count = 0
        with suppress(BlockingIOError), _locked(self._work, fcntl.LOCK_EX | fcntl.LOCK_NB):
            keep = wanted()
            for abandoned in self._work.iterdir():  # Whatever its name.
                self._discard_unless_locked(abandoned)
            count = sum(self._discard_unless_locked(tree) for tree in self._trees.iterdir() if tree.name not in keep)
        self.remove_abandoned()  # The slow part, so after the lock is released.
        return count

    def _discard_unless_locked(self, folder: Path) -> bool:
        with suppress(BlockingIOError, FileNotFoundError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            self._trash.mkdir(exist_ok=True)
            folder.rename(self._trash / os.urandom(8).hex())
            return True
        return False


def new_root(workspace: Path) -> Path:
    root = Path(tempfile.mkdtemp(dir=workspace))
    root.chmod(0o755)
    return root


def _sync_file_system(path: Path) -> None:
    with _locked(path, fcntl.LOCK_SH) as fd:
        ctypes.CDLL(None).syncfs(fd)

"""The cache of unpacked images, which many processes share.

An image is a short stack of file trees, which overlayfs merges. Its layers are applied to one tree until a large one
has been, and the next layers start a new tree, so that images share a common base. No two trees share an inode, since
a container would see that in its files' link counts. Where a tree cannot express a layer, it is a copy of the whole
stack instead: not every file system stores whiteouts (overlayfs does not), and a hard link cannot join two trees.

A tree appears by a rename, so it is complete or absent. Garbage collection respects three flocks, which the kernel
releases when their process dies: one on the folder `work` while anybody is adding to the cache, one on each
workspace in that folder while its load or pull runs, and one on a tree while a container uses it.
"""

import ctypes
import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from minikube.images.stack import MergedTrees, walk

_WORTH_SHARING_BYTES = 8 * 2**20
_MAX_STACKED = 32
_SYNC_SECONDS = 0.2
_WORKSPACE_PREFIX = "workspace-"


class Layer(NamedTuple):
    digest: str  # Of the uncompressed archive.
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]


def _tree_name(digests: Sequence[str], below: int) -> str:
    """For the tree that gives these layers' files when it lies on a stack of the first `below` of them."""
    return f"{_chain_id(digests)}-{below}"


def _chain_id(digests: Sequence[str]) -> str:
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()


@contextmanager
def locked(path: Path, how: int) -> Iterator[int]:
    """Hold a flock. Yields its descriptor."""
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
        with suppress(BlockingIOError), locked(self.path(name), fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
        return True

    def hold(self, name: str) -> AbstractContextManager[object]:
        """Keep a tree from being collected."""
        return locked(self.path(name), fcntl.LOCK_SH)

    def cached_layers(self, digests: Sequence[str]) -> tuple[int, list[str]]:
        """How many of the lowest layers need not be fetched, and the stack that has them."""
        starts = defaultdict(list)
        for chain, _, below in (name.partition("-") for name in os.listdir(self._trees)):
            if below.isdecimal():
                starts[chain].append(int(below))
        stacks: dict[int, list[str]] = {0: []}
        for count in range(1, len(digests) + 1):
            if usable := stacks.keys() & starts[_chain_id(digests[:count])]:
                stack = [*stacks[min(usable)], _tree_name(digests[:count], min(usable))]
                if len(stack) < _MAX_STACKED or count == len(digests):
                    stacks[count] = stack
        return max(stacks.items())

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """A temporary folder. While it exists, no tree is collected."""
        # Images hold setuid programs, which no other user may reach.
        for folder in (self._store, self._trees, self._work, self._trash):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._work, fcntl.LOCK_SH), ExitStack() as locks:
            while True:  # Until it is locked, another process may remove it as abandoned.
                folder = Path(tempfile.mkdtemp(prefix=_WORKSPACE_PREFIX, dir=self._work))
                with suppress(FileNotFoundError):
                    locks.enter_context(locked(folder, fcntl.LOCK_SH))
                if folder.exists():
                    break
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def remove_abandoned(self) -> None:
        """Blocks. Delete the workspaces of killed processes, and empty the trash."""
        for folder in self._work.glob(f"{_WORKSPACE_PREFIX}*"):
            with suppress(BlockingIOError, FileNotFoundError), locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(folder, ignore_errors=True)
        for each in self._trash.glob("*"):
            shutil.rmtree(each, ignore_errors=True)

    def build(self, layers: Sequence[Layer], workspace: Path) -> list[str]:
        """Blocks. Returns the image's stack. Nothing enters the cache unless every layer is valid."""
        from minikube.images.unpack import CannotStack, apply_layer  # Here, as most runs unpack nothing.

        def unpack(part: Sequence[Layer], root: Path, below: Sequence[str]) -> None:
            for layer in part:
                with layer.open() as file, _syncing_meanwhile(root):
                    apply_layer(str(root), below, file, layer.digest)

        digests = [layer.digest for layer in layers]
        done, stack = self.cached_layers(digests)
        new: dict[str, Path] = {}
        while done < len(layers) or not stack:
            large = (at + 1 for at in range(done, len(layers)) if layers[at].size >= _WORTH_SHARING_BYTES)
            end = next(large, len(layers)) if len(stack) + 1 < _MAX_STACKED else len(layers)
            below = [str(new.get(name) or self.path(name)) for name in stack]
            try:
                unpack(layers[done:end], root := new_root(workspace), below)
                stack.append(_tree_name(digests[:end], done))
            except CannotStack:
                shutil.rmtree(root)
                MergedTrees(below).copy_to(str(root := new_root(workspace)))
                unpack(layers[done:end], root, ())
                stack = [_tree_name(digests[:end], 0)]
            new[stack[-1]], done = root, end
        if new:
            self.commit_durably(new)
        return stack

    def separated(self, name: str) -> str | None:
        """Blocks. The name of a tree like this one that shares no inode with another. None if there is no room.

        mkube 0.1.0 shared a base between trees by hard links.
        """
        if self.path(copy := f"{name}-0").exists():
            return copy
        with self.workspace() as workspace:
            files = [status for _, status in walk(str(self.path(name))) if not stat.S_ISDIR(status.st_mode)]
            links = Counter(status.st_ino for status in files)
            if all(status.st_nlink == links[status.st_ino] for status in files):
                return name
            if shutil.disk_usage(workspace).free < 2 * sum(status.st_blocks * 512 for status in files):
                return None
            MergedTrees([str(self.path(name))]).copy_to(str(root := new_root(workspace)))
            self.commit_durably({copy: root})
        return copy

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
        with suppress(BlockingIOError), locked(self._work, fcntl.LOCK_EX | fcntl.LOCK_NB):
            keep = wanted()
            for abandoned in self._work.iterdir():  # Whatever its name.
                self._discard_unless_locked(abandoned)
            count = sum(self._discard_unless_locked(tree) for tree in self._trees.iterdir() if tree.name not in keep)
        self.remove_abandoned()  # The slow part, so after the lock is released.
        return count

    def _discard_unless_locked(self, folder: Path) -> bool:
        with suppress(BlockingIOError, FileNotFoundError), locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            self._trash.mkdir(exist_ok=True)
            folder.rename(self._trash / os.urandom(8).hex())
            return True
        return False


def new_root(workspace: Path) -> Path:
    root = Path(tempfile.mkdtemp(dir=workspace))
    root.chmod(0o755)
    return root


@contextmanager
def _syncing_meanwhile(path: Path) -> Iterator[None]:
    """Keep the disk busy while files are written, so that little is left for the sync at the end."""
    done = threading.Event()

    def sync() -> None:
        while not done.wait(_SYNC_SECONDS):
            _sync_file_system(path)

    (thread := threading.Thread(target=sync)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _sync_file_system(path: Path) -> None:
    with locked(path, fcntl.LOCK_SH) as fd:
        ctypes.CDLL(None).syncfs(fd)

"""Applying a layer, a tar archive of changes, to a file tree.

A layer is not trusted, and this runs as root. Links are followed by hand, within the tree, and a file is always
replaced and never written through: other images' trees may share its inode.
"""

import errno
import gzip
import hashlib
import io
import os
import shutil
import stat
import tarfile
import zlib
from contextlib import suppress
from typing import IO, Any, cast

import zstandard

from minikube.images.image import ImageError

READ_ERRORS = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, zstandard.ZstdError)

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_XATTR = "SCHILY.xattr."
_CHUNK = 256 * 1024
_MAX_LINKS = 40
_MAX_DEPTH = 256
_MOUNTED_LATER = ("/dev/", "/proc/", "/run/", "/sys/")


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """By its first bytes, since media types are often wrong."""
    magic = file.read(4)
    file.seek(0)
    if magic.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
    if magic == b"\x28\xb5\x2f\xfd":
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    return file


class _HashingReader(io.RawIOBase):
    def __init__(self, file: IO[bytes], algorithm: str) -> None:
        self._file, self.hash = file, hashlib.new(algorithm)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        self.hash.update(data)
        buffer[: len(data)] = data
        return len(data)


def apply_layer(root: str, layer: IO[bytes], digest: str) -> None:
    """`digest` is that of the uncompressed archive. After an error the tree must be discarded."""
    algorithm, _, expected = digest.partition(":")
    content, applier = _HashingReader(decompressed(layer), algorithm), _LayerApplier(root)
    stream = io.BufferedReader(content, _CHUNK)
    try:
        if stream.peek(1):
            with tarfile.open(fileobj=stream, mode="r|") as archive:
                for entry in archive:
                    applier.apply(entry, archive)
        while stream.read(_CHUNK):
            pass
    except (*READ_ERRORS, ValueError, OverflowError) as error:
        raise ImageError(f"the layer {digest} is corrupt or cut off: {error}") from None
    if content.hash.hexdigest() != expected:
        raise ImageError(f"the layer {digest} is corrupt or cut off: its content does not match that digest")
    applier.check_links_above_root()
    applier.restore_folder_times()


class _LayerApplier:
    def __init__(self, root: str) -> None:
        self._root = root
        self._made = {root}  # By this layer, with their folders. Whiteouts hide only what lower layers made.
        self._folder_times: dict[str, float] = {}
        self._links_above_root: list[tuple[tarfile.TarInfo, str]] = []  # With a `..` too many, and their targets.

    def apply(self, entry: tarfile.TarInfo, archive: tarfile.TarFile) -> None:
        try:
            folder, name = self._locate(entry.name)
            path = f"{folder}/{name}" if name else folder
            if name == _OPAQUE:
                self._whiteout_children(folder)
            elif name.startswith(_WHITEOUT):
                if (hidden := name.removeprefix(_WHITEOUT)) in ("", ".", ".."):
                    raise _OutsideRoot
                self._whiteout(f"{folder}/{hidden}")
            elif not name and not entry.isdir():
                raise _OutsideRoot
            elif not (entry.ischr() or entry.isblk()):  # No device would open in a container.
                self._create(path, entry, archive)
        except _OutsideRoot:
            raise _outside_root_error(entry) from None
        except gzip.BadGzipFile:
            raise
        except OSError as error:
            raise ImageError(f"cannot unpack {entry.name!r}: {error.strerror}") from None

    def check_links_above_root(self) -> None:
        """In a container `..` stops at the root, so such a link is valid if it then names something of the image."""
        for entry, target in self._links_above_root:
            try:
                if not target.startswith(_MOUNTED_LATER):
                    self._follow(self._root, target)
            except (_OutsideRoot, OSError):
                raise _outside_root_error(entry) from None

    def restore_folder_times(self) -> None:
        for path, time in self._folder_times.items():
            with suppress(OSError):
                if os.path.realpath(path) == path:  # No later entry has put a link on the way.
                    os.utime(path, (time, time))

    def _locate(self, name: str) -> tuple[str, str]:
        """The real folder that an entry lies in, made if need be, and its name there."""
        parts = [part for part in os.path.normpath(name.lstrip("/")).split("/") if part != "."]
        if ".." in parts:
            raise _OutsideRoot
        if len(parts) > _MAX_DEPTH:
            raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
        folder = self._root
        for part in parts[:-1]:
            if not os.path.lexists(f"{folder}/{part}"):
                os.mkdir(f"{folder}/{part}")
                os.chmod(f"{folder}/{part}", 0o755)
            folder = self._follow(folder, part)
        above = folder
        while above not in self._made:
            self._made.add(above)
            above = os.path.dirname(above)
        return folder, parts[-1] if parts else ""

    def _follow(self, folder: str, name: str) -> str:
        """Where a name leads for a process whose root is the tree. It must lead to something in there."""
        remaining, links = name.split("/")[::-1], 0
        while remaining:
            part = remaining.pop()
            if part == "..":
                if folder == self._root:
                    raise _OutsideRoot
                folder = os.path.dirname(folder)
            elif part not in ("", "."):
                try:
                    is_link = stat.S_ISLNK(os.lstat(f"{folder}/{part}").st_mode)
                except FileNotFoundError:
                    raise _OutsideRoot from None
                if not is_link:
                    folder = f"{folder}/{part}"
                    continue
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                target = os.readlink(f"{folder}/{part}")
                folder = self._root if target.startswith("/") else folder
                remaining += reversed(target.split("/"))
        return folder

    def _whiteout(self, path: str) -> None:
        if path not in self._made:
            _remove(path)
        elif _is_folder(path):
            self._whiteout_children(path)

    def _whiteout_children(self, folder: str) -> None:
        for name in os.listdir(folder):
            self._whiteout(f"{folder}/{name}")

    def _create(self, path: str, entry: tarfile.TarInfo, archive: tarfile.TarFile) -> None:
        self._made.add(path)
        if not (entry.isdir() and _is_folder(path)):
            _remove(path)
        if entry.islnk():
            os.link(os.path.join(*self._locate(entry.linkname)), path, follow_symlinks=False)
            return
        if entry.isdir():
            os.makedirs(path, exist_ok=True)
            self._folder_times[path] = entry.mtime
        elif entry.issym():
            inside = os.path.dirname(path).removeprefix(self._root).lstrip("/")
            if os.path.normpath(os.path.join(inside, entry.linkname)).split("/")[0] == "..":
                self._links_above_root.append((entry, os.path.normpath(os.path.join("/", inside, entry.linkname))))
            os.symlink(entry.linkname, path)
        elif entry.isfifo():
            os.mkfifo(path)
        else:
            with open(path, "xb") as file:
                shutil.copyfileobj(archive.extractfile(entry) or io.BytesIO(), file, _CHUNK)
        _set_attributes(path, entry)


class _OutsideRoot(Exception):
    pass


def _outside_root_error(entry: tarfile.TarInfo) -> ImageError:
    link = f" (a link to {entry.linkname!r})" if entry.linkname else ""
    return ImageError(f"a layer's entry {entry.name!r}{link} points outside the image's root")


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _remove(path: str) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    else:
        with suppress(FileNotFoundError):
            os.unlink(path)


def _set_attributes(path: str, entry: tarfile.TarInfo) -> None:
    """In this order, because a change of owner clears the setuid bit and file capabilities."""
    mode = stat.S_IMODE(entry.mode)
    try:
        os.lchown(path, entry.uid, entry.gid)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        mode &= ~(stat.S_ISUID | stat.S_ISGID)  # This user namespace has no such id, so the file stays root's.
    if not entry.issym():
        os.chmod(path, mode)
        for header, value in entry.pax_headers.items():
            if header.startswith(_XATTR):
                _set_xattr(path, header.removeprefix(_XATTR), value.encode(errors="surrogateescape"))
    os.utime(path, (entry.mtime, entry.mtime), follow_symlinks=False)


def _set_xattr(path: str, name: str, value: bytes) -> None:
    # Overlayfs would act on attributes with its own prefix.
    if name == "security.capability" or (name.startswith("user.") and not name.startswith("user.overlay.")):
        try:
            os.setxattr(path, name, value)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EPERM):
                raise


def link_tree(source: str, target: str) -> None:
    """Copy a tree into an empty folder, sharing everything but its folders by hard links."""
    with os.scandir(source) as entries:
        for entry in entries:
            copy = f"{target}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                os.mkdir(copy)
                link_tree(entry.path, copy)
            else:
                os.link(entry.path, copy, follow_symlinks=False)
    owner = os.stat(source)
    os.chown(target, owner.st_uid, owner.st_gid)
    shutil.copystat(source, target)

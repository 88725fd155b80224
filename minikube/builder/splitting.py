"""Splitting the COPY of a large folder into several layers, so that editing one file copies only its layer again.

A file's layer depends only on its name and size, so the same folder always splits in the same way.
"""

import os
import stat
import zlib
from collections.abc import Sequence

from minikube.builder.sources import File

_MIN_BYTES, _MIN_FILES = 16 * 2**20, 1000
_LARGE_FILE_BYTES = 2**20
_PARTS_OF_SMALL_FILES, _PARTS_OF_LARGE_FILES = 8, 3


def split(files: Sequence[File]) -> list[list[File]]:
    """Each part has the folders above its files, and keeps their order."""
    if len(files) < _MIN_FILES and sum(file.status.st_size for file in files) < _MIN_BYTES:
        return [list(files)]
    folders = {file.name: file for file in files if stat.S_ISDIR(file.status.st_mode)}
    parts: dict[int, dict[str, File]] = {}
    for file in files:
        part, missing, name = parts.setdefault(_part_of(file), {}), [file], file.name
        while name and (name := name.rpartition("/")[0]) not in part:
            missing.append(folders[name])
        part.update((each.name, each) for each in reversed(missing))
    return [list(parts[number].values()) for number in sorted(parts)]


def _part_of(file: File) -> int:
    if stat.S_ISDIR(file.status.st_mode):
        return zlib.crc32(os.fsencode(file.name)) % _PARTS_OF_SMALL_FILES
    if file.status.st_nlink > 1:  # A hard link cannot span layers.
        return -1
    if file.status.st_size >= _LARGE_FILE_BYTES:  # Rarely source code, so kept apart from it.
        return _PARTS_OF_SMALL_FILES + zlib.crc32(os.fsencode(file.name)) % _PARTS_OF_LARGE_FILES
    return zlib.crc32(os.fsencode(file.name.rpartition("/")[0])) % _PARTS_OF_SMALL_FILES

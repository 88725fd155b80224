"""Reading a layer's tar archive.

It accepts what Go's archive/tar does, since that decides which images containerd runs. Python's tarfile refuses
some of those, and takes longer to read a header than the kernel takes to write the file.
"""

import os
import struct
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

FILE, HARD_LINK, SYMLINK, CHARACTER_DEVICE, BLOCK_DEVICE, FOLDER, FIFO = b"0", b"1", b"2", b"3", b"4", b"5", b"6"
_OLD_FILE, _CONTIGUOUS_FILE, _SPARSE_FILE = b"\0", b"7", b"S"
_PAX, _GLOBAL_PAX, _LONG_NAME, _LONG_LINK = b"x", b"g", b"L", b"K"
_WITHOUT_CONTENT = {HARD_LINK, SYMLINK, CHARACTER_DEVICE, BLOCK_DEVICE, FOLDER, FIFO}
_EXTENSIONS = {_PAX, _GLOBAL_PAX, _LONG_NAME, _LONG_LINK}

_BLOCK = 512
_END = bytes(_BLOCK)
# Name; mode, uid and gid; size; time; checksum; type; link; magic; the name's prefix.
_HEADER = struct.Struct("100s24s12s12s8sc100s6s82x155s12x")
_MAX_EXTENSION_BYTES = 2**20
_ADLER_MODULUS = 65521
_ENCODING = sys.getfilesystemencoding()
_CUT_OFF = "unexpected end of data"


class Entry(NamedTuple):
    name: str
    kind: bytes
    mode: int
    uid: int
    gid: int
    nanoseconds: int
    link: str
    records: Mapping[str, bytes]  # Of its PAX header.


class TarReader:
    """Yields the entries. A malformed archive is a ValueError."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._buffer, self._at = chunks, b"", 0
        self._unread = 0  # Of the current entry's content.
        self._sparse: tuple[Sequence[int], int] | None = None  # Offsets and lengths in turn, and the whole size.

    def __iter__(self) -> Iterator[Entry]:
        extensions: dict[bytes, bytes] = {}
        padding = 0
        while header := self._header(padding):
            name, access, size_field, time, _, kind, link, magic, prefix = _HEADER.unpack(header)
            size = _number(size_field)
            if kind in _EXTENSIONS:
                if not 0 <= size <= _MAX_EXTENSION_BYTES:
                    raise ValueError("an extended header is too long")
                extensions[kind] = self._exactly(size)
                padding = -size % _BLOCK
                continue
            name = _text(name)
            if prefix[0] and magic == b"ustar\0":
                name = f"{_text(prefix)}/{name}"
            if kind in (_OLD_FILE, _CONTIGUOUS_FILE):
                kind = FOLDER if name.endswith("/") else FILE
            entry = Entry(name, kind, *_access(access), _number(time) * 10**9, _text(link) if link[0] else "", {})
            if extensions:
                entry, extensions = _extended(entry, extensions), {}
                size = int(entry.records.get("size") or size)
            if size < 0:
                raise ValueError("invalid header")
            size = self._unread = 0 if kind in _WITHOUT_CONTENT else size
            self._sparse = self._sparse_map(entry, header) if entry.records or kind == _SPARSE_FILE else None
            yield entry._replace(kind=FILE) if kind == _SPARSE_FILE else entry
            while self._unread:
                self._content(self._unread)
            padding = -size % _BLOCK

    def write_content(self, fd: int) -> None:
        """That of the current entry, to an empty file."""
        if not self._sparse:
            return self._copy(fd, self._unread)
        numbers, size = self._sparse
        for offset, length in zip(numbers[::2], numbers[1::2], strict=True):
            if not 0 <= length <= self._unread:
                raise ValueError("invalid map of a sparse file")
            os.lseek(fd, offset, os.SEEK_SET)
            self._copy(fd, length)
        return os.ftruncate(fd, size)

    def _copy(self, fd: int, length: int) -> None:
        while length:
            data = self._content(length)
            length -= len(data)
            while data:
                data = data[os.write(fd, data) :]

    def _header(self, padding: int) -> bytes | None:
        """After the padding of the entry before, in which the archive may end."""
        header = self._read(padding + _BLOCK)[padding:]
        if header == _END or not header:
            if self._read(_BLOCK).strip(b"\0"):
                raise ValueError("invalid header")
            return None
        if len(header) < _BLOCK:
            raise ValueError(_CUT_OFF)
        # The checksum adds up the bytes, with its own as spaces. The lower half of Adler-32 is a quick such sum.
        summed, stated = b"        ".join((header[:148], header[156:])), _number(header[148:156])
        if zlib.adler32(summed, 0) & 0xFFFF != stated % _ADLER_MODULUS and sum(memoryview(summed).cast("b")) != stated:
            raise ValueError("invalid header")
        return header

    def _sparse_map(self, entry: Entry, header: bytes) -> tuple[Sequence[int], int] | None:
        """GNU tar has put it in the header, in PAX records, and before the content."""
        records = entry.records
        if entry.kind == _SPARSE_FILE:
            fields, has_more = bytearray(header[386:482]), header[482]
            while has_more and len(fields) < _MAX_EXTENSION_BYTES:
                block = self._exactly(_BLOCK)
                fields, has_more = fields + block[:504], block[504]
            numbers = [_number(bytes(fields[at : at + 12])) for at in range(0, len(fields), 12) if fields[at]]
            return numbers, _number(header[483:495])
        if records.get("GNU.sparse.major") == b"1":
            text, lines = bytearray(), 0
            while not lines or lines <= 2 * int(text[: text.index(b"\n")]):
                if self._unread < _BLOCK or len(text) > _MAX_EXTENSION_BYTES:
                    raise ValueError("invalid map of a sparse file")
                text += (block := self._exactly(_BLOCK))
                self._unread, lines = self._unread - _BLOCK, lines + block.count(b"\n")
            count, *listed = bytes(text).split(b"\n")
            listed = listed[: 2 * int(count)]
        elif "GNU.sparse.map" in records:
            listed = records["GNU.sparse.map"].split(b",")
        else:
            return None
        return list(map(int, listed)), int(records.get("GNU.sparse.realsize") or records.get("GNU.sparse.size", b""))

    def _content(self, most: int) -> bytes:
        if self._at == len(self._buffer):
            self._buffer, self._at = next(self._chunks, b""), 0
        if not (data := self._buffer[self._at : self._at + most]):
            raise ValueError(_CUT_OFF)
        self._at += len(data)
        self._unread -= len(data)
        return data

    def _exactly(self, count: int) -> bytes:
        if len(data := self._read(count)) < count:
            raise ValueError(_CUT_OFF)
        return data

    def _read(self, count: int) -> bytes:
        """Fewer bytes only at the end."""
        data = self._buffer[self._at : self._at + count]
        self._at += len(data)
        while len(data) < count and (chunk := next(self._chunks, b"")):
            self._buffer, self._at = chunk, min(count - len(data), len(chunk))
            data += chunk[: self._at]
        return data


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(_ENCODING, "surrogateescape")


@lru_cache(maxsize=4096)
def _number(field: bytes) -> int:
    if field[0] < 0x80:
        return int(field.strip(b" \0").partition(b"\0")[0] or b"0", 8)
    return int.from_bytes(field, signed=True) if field[0] & 0x40 else int.from_bytes(field) ^ 1 << len(field) * 8 - 1


@lru_cache(maxsize=64)
def _access(fields: bytes) -> tuple[int, int, int]:
    return _number(fields[:8]) & 0o7777, _number(fields[8:16]), _number(fields[16:])


def _extended(entry: Entry, extensions: Mapping[bytes, bytes]) -> Entry:
    """An empty value changes nothing, and nor does a global header."""
    records = _pax_records(extensions.get(_PAX, b""))
    name = records.get("GNU.sparse.name") or extensions.get(_LONG_NAME) or records.get("path")
    link, time = extensions.get(_LONG_LINK) or records.get("linkpath"), records.get("mtime")
    if time and not time.removeprefix(b"-").replace(b".", b"", 1).isdigit():
        raise ValueError("invalid time in a PAX header")
    return Entry(
        _text(name) if name else entry.name,
        entry.kind,
        entry.mode,
        int(records.get("uid") or entry.uid),
        int(records.get("gid") or entry.gid),
        int(Decimal(time[:40].decode()).scaleb(9)) if time else entry.nanoseconds,
        _text(link) if link else entry.link,
        records,
    )


def _pax_records(content: bytes) -> dict[str, bytes]:
    """Each is "LENGTH KEY=VALUE" and a newline."""
    records, sparse, at = {}, [], 0
    while at < len(content):
        space = content.index(b" ", at)
        end = at + int(content[at:space])
        if end <= space or content[end - 1 : end] != b"\n":
            raise ValueError("invalid PAX header")
        key, _, value = content[space + 1 : end - 1].partition(b"=")
        records[os.fsdecode(key)], at = value, end
        if key in (b"GNU.sparse.offset", b"GNU.sparse.numbytes"):  # These repeat.
            sparse.append(value)
    return records | {"GNU.sparse.map": b",".join(sparse)} if sparse else records

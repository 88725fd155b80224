"""Moving bytes in two directions at once, for the streams between a user and a pod."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

CHUNK_BYTES = 32 << 10

Pipe = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def chunks_of(reader: asyncio.StreamReader) -> AsyncGenerator[bytes, None]:
    while chunk := await reader.read(CHUNK_BYTES):
        yield chunk


async def write(writer: asyncio.StreamWriter, data: bytes) -> None:
    """Raises OSError once the other end has gone."""
    if writer.is_closing():  # uvloop would raise RuntimeError.
        raise ConnectionResetError("the connection is closed")
    writer.write(data)
    await writer.drain()


def end_writing(writer: asyncio.StreamWriter) -> None:
    if not writer.is_closing() and writer.can_write_eof():
        with suppress(OSError):
            writer.write_eof()


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async for chunk in chunks_of(reader):
        await write(writer, chunk)

"""An nftables table that the kernel removes when the process that loaded it ends, even by SIGKILL.

Such a table belongs to the netlink socket that made it. The `nft` program closes its socket when it exits, so this
calls the library behind that program.
"""

import ctypes
from functools import cache
from typing import Self

from minikube.network.errors import NetworkError
from minikube.runtime.namespaces import call_in


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libnftables.so.1")
    except OSError:
        raise NetworkError("the library libnftables is missing; install the package nftables") from None
    library.nft_ctx_new.restype = ctypes.c_void_p
    library.nft_ctx_get_error_buffer.restype = ctypes.c_char_p
    return library


class OwnedTable:
    """The library is not safe for threads, and `call_in` keeps every call on the same one."""

    def __init__(self, netns: str, name: str, context: ctypes.c_void_p) -> None:
        self._netns = netns
        self._name = name
        self._context = context

    @classmethod
    async def create(cls, netns: str, name: str) -> Self:
        """Raises NetworkError if another process has a table of that name."""
        context = ctypes.c_void_p(await call_in(netns, lambda: _library().nft_ctx_new(0)))
        _library().nft_ctx_buffer_error(context)
        table = cls(netns, name, context)
        try:
            await table._run(f"create table ip {name} {{ flags owner; }}")
        except NetworkError:
            await table.close()
            raise
        return table

    async def replace(self, chains: str) -> None:
        """In one transaction."""
        await self._run(f"delete table ip {self._name}\ntable ip {self._name} {{\nflags owner\n{chains}}}\n")

    async def close(self) -> None:
        await call_in(self._netns, lambda: _library().nft_ctx_free(self._context))

    async def _run(self, script: str) -> None:
        if await call_in(self._netns, lambda: _library().nft_run_cmd_from_buffer(self._context, script.encode())):
            reason = _library().nft_ctx_get_error_buffer(self._context).decode(errors="replace").partition("\n")[0]
            raise NetworkError(f"nft refused its rules: {reason}")

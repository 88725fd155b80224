"""Egress: a helper turns the gateway's packets into ordinary sockets of the machine, so no firewall changes.

Neither helper is allowed to map an address to the machine's loopback. Each ends with the daemon, however that dies.
"""

import asyncio
import itertools
import os
import shutil
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import IO

from minikube.api.address_plan import EGRESS_RANGE
from minikube.client.backoff import backoff
from minikube.network.errors import NetworkError
from minikube.network.kernel import nftables

LINK, TABLE, TUN = "outside", "mkube-egress", "/dev/net/tun"
ROUTER, OWN = str(EGRESS_RANGE[2]), str(EGRESS_RANGE[100])  # Where slirp4netns puts them.

RULES = f"""
table ip {TABLE} {{
    chain postrouting {{
        type nat hook postrouting priority srcnat;
        oifname "{LINK}" masquerade
    }}
}}
"""

# Runs the helper until it ends or our end of its input closes. It says on descriptor 4 that it is ready,
# and finds the namespace on 5, since pasta gives up its rights before it opens a path.
WRAPPER = """
exec 3<&0 4>&1 5<"$0" >/dev/null
"$@" & helper=$!
exec 4>&- 2>/dev/null
(read -r _ <&3; kill $helper) & watcher=$!
wait $helper
kill $watcher
"""


class Egress:
    def __init__(self, gateway: str) -> None:
        self.tried = asyncio.Event()
        self.problem: str | None = None
        self._gateway = gateway

    async def run(self) -> None:
        try:
            argv = helper_command()
            await nftables.load(self._gateway, nftables.dropping(TABLE) + RULES)
        except NetworkError as error:
            self._set_problem(str(error))
            return
        for failures in itertools.count(1):
            message = await self._run_helper(argv)
            self._set_problem(f"{os.path.basename(argv[0])} stopped and will be started again: {message}")
            await asyncio.sleep(backoff(failures, first=0.1, longest=60))

    async def _run_helper(self, argv: list[str]) -> str:
        """Returns its last error line."""
        # Not asyncio's subprocess: under uvloop that copies the whole daemon, and its pipes cannot be opened by path.
        wrapped, pipe = ["/bin/sh", "-c", WRAPPER, self._gateway, *argv], subprocess.PIPE
        process = subprocess.Popen(wrapped, stdin=pipe, stdout=pipe, stderr=pipe)
        assert process.stdin and process.stdout and process.stderr
        try:
            async with _reading(process.stdout) as ready, _reading(process.stderr) as errors:
                if await ready.read(1):
                    self._set_problem(None)
                last = b"it gave no reason"
                async for line in errors:
                    last = last if b"syslog" in line or b"child failed" in line else line
                return last.decode(errors="replace").strip()
        finally:
            process.stdin.close()
            await asyncio.to_thread(process.wait)

    def _set_problem(self, problem: str | None) -> None:
        self.problem = problem
        self.tried.set()


@asynccontextmanager
async def _reading(pipe: IO[bytes]) -> AsyncIterator[asyncio.StreamReader]:
    reader = asyncio.StreamReader()
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), pipe
    )
    with closing(transport):
        yield reader


def helper_command() -> list[str]:
    """Raises NetworkError if the machine lacks something."""
    if not os.access(TUN, os.R_OK | os.W_OK):
        raise NetworkError(f"{TUN} cannot be opened; load the tun module and give the device mode 0666")
    if slirp := shutil.which("slirp4netns"):
        closed = ["--disable-host-loopback", "--disable-dns"]
        target = ["--netns-type=path", "/dev/fd/5", LINK]
        return [slirp, "--ready-fd=4", "--configure", "--mtu=65520", f"--cidr={EGRESS_RANGE}", *closed, *target]
    if pasta := shutil.which("pasta"):
        closed = ["--no-map-gw", "-t", "none", "-u", "none", "-T", "none", "-U", "none"]
        addresses = ["-4", "-a", OWN, "-n", str(EGRESS_RANGE.prefixlen), "-g", ROUTER, "-I", LINK]
        target = ["--runas", "0", "--netns-only", "--no-netns-quit", "--netns", "/dev/fd/5"]
        return [pasta, "--foreground", "--quiet", "--pid", "/dev/fd/4", "--config-net", *closed, *addresses, *target]
    raise NetworkError("neither slirp4netns nor pasta is installed; install the package slirp4netns or passt")

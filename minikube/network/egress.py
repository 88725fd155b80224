"""Egress: a helper turns the gateway's packets into ordinary sockets of the machine, so no firewall changes.

Neither helper is allowed to map an address to the machine's loopback. Each ends with the daemon, however that dies.
"""

import asyncio
import itertools
import os
import shutil
import subprocess
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from ipaddress import IPv4Network
from typing import IO

from minikube.client.backoff import backoff
from minikube.network.errors import NetworkError
from minikube.network.kernel import nftables

LINK, TABLE, TUN = "outside", "mkube-egress", "/dev/net/tun"
NO_DNS = "--disable-dns"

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

# slirp4netns passes one address on to the first server in /etc/resolv.conf, which is often on loopback. Before 1.1 it
# has no flag against that, so it is given an empty /etc. Hiding just the file would end when the file is replaced.
WITH_EMPTY_ETC = ["unshare", "--mount", "/bin/sh", "-c", 'mount -n -t tmpfs -o ro none /etc && exec "$@"', "sh"]


class Egress:
    def __init__(self, gateway: str, subnet: IPv4Network, more_rules: Callable[[], str]) -> None:
        """`more_rules` are loaded with its own, which saves a run of nft."""
        self.tried = asyncio.Event()
        self.problem: str | None = None
        self._gateway = gateway
        self._subnet = subnet
        self._more_rules = more_rules

    async def run(self) -> None:
        try:
            name, commands = helper_commands(self._subnet)
            await nftables.load(self._gateway, nftables.dropping(TABLE) + RULES + self._more_rules())
        except NetworkError as error:
            self._set_problem(str(error))
            return
        for failures in itertools.count(1):
            for argv in commands:
                message = await self._run_helper(argv)
                if NO_DNS not in message:
                    break
            self._set_problem(f"{name} stopped and will be started again: {message}")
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


@contextmanager
def helper_for(netns: str, subnet: IPv4Network) -> Iterator[None]:
    """Egress for one namespace, for callers with no event loop. Raises NetworkError if it does not start."""
    (name, commands), pipe = helper_commands(subnet), subprocess.PIPE
    for argv in commands:
        wrapped = ["/bin/sh", "-c", WRAPPER, netns, *argv]
        with subprocess.Popen(wrapped, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as helper:
            assert helper.stdin and helper.stdout and helper.stderr
            if helper.stdout.read(1):
                try:
                    yield
                finally:
                    helper.communicate()
                return
            message = helper.stderr.read().decode(errors="replace").strip()
        if NO_DNS not in message:
            break
    raise NetworkError(f"{name} stopped: {message or 'it gave no reason'}")


def helper_commands(subnet: IPv4Network) -> tuple[str, list[list[str]]]:
    """Its name, its command, and any to use if that is refused for NO_DNS. Raises NetworkError if there is none."""
    if not os.access(TUN, os.R_OK | os.W_OK):
        raise NetworkError(f"{TUN} cannot be opened; load the tun module and give the device mode 0666")
    if slirp := shutil.which("slirp4netns"):
        flags = ["--ready-fd=4", "--configure", "--mtu=65520", f"--cidr={subnet}", "--disable-host-loopback"]
        flags += ["--netns-type=path", "/dev/fd/5", LINK]
        return "slirp4netns", [[slirp, NO_DNS, *flags], [*WITH_EMPTY_ETC, os.path.realpath(slirp), *flags]]
    if pasta := shutil.which("pasta"):
        flags = ["--foreground", "--quiet", "--pid", "/dev/fd/4", "--config-net"]
        closed = ["--no-map-gw", "-t", "none", "-u", "none", "-T", "none", "-U", "none"]
        router, own = str(subnet[2]), str(subnet[100])  # Where slirp4netns puts them.
        addresses = ["-4", "-a", own, "-n", str(subnet.prefixlen), "-g", router, "-I", LINK]
        target = ["--runas", "0", "--netns-only", "--no-netns-quit", "--netns", "/dev/fd/5"]
        return "pasta", [[pasta, *flags, *closed, *addresses, *target]]
    raise NetworkError("neither slirp4netns nor pasta is installed; install the package slirp4netns or passt")

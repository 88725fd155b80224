"""Looks up the hosts of ExternalName Services and `auth-url` in the cluster's DNS, as a pod would."""

import asyncio
import importlib
import logging
from contextlib import closing
from dataclasses import dataclass, field
from ipaddress import IPv4Address

from minikube.api.address_plan import DOMAIN
from minikube.runtime import namespaces

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
SHARED_SECONDS = 1  # The DNS server is in this process and has a cache of its own.
NDOTS = 5


class UnknownHost(OSError):
    pass


@dataclass
class HostResolver:
    netns: str
    server: str
    _lookups: dict[str, asyncio.Task[list[IPv4Address]]] = field(default_factory=dict)

    async def addresses(self, host: str) -> list[str]:
        """A name that ends with a dot is looked up only as it is. Raises UnknownHost."""
        try:
            found = [IPv4Address(host.removesuffix("."))]
        except ValueError:
            found = await asyncio.shield(self._lookups.get(host) or self._start(host))
        if not found:
            raise UnknownHost(f"the cluster's DNS has no IPv4 address for {host.removesuffix('.')}")
        if not (usable := [str(each) for each in found if not (each.is_loopback or each.is_unspecified)]):
            raise UnknownHost(f"{host.removesuffix('.')} is a loopback address, which the Ingress never dials")
        return usable

    def _start(self, host: str) -> asyncio.Task[list[IPv4Address]]:
        task = self._lookups[host] = asyncio.create_task(self._search(host))
        task.add_done_callback(lambda _: task.get_loop().call_later(SHARED_SECONDS, self._lookups.pop, host))
        return task

    async def _search(self, host: str) -> list[IPv4Address]:
        await asyncio.to_thread(importlib.import_module, "dns.message")  # It takes 70 ms.
        from dns.exception import DNSException

        is_absolute = host.endswith((".", f".{DOMAIN}")) or host.count(".") >= NDOTS
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                for name in [host] if is_absolute else [f"{host}.svc.{DOMAIN}", f"{host}.{DOMAIN}", host]:
                    if found := await self._ask(name):
                        return found
        except (OSError, EOFError, DNSException) as error:
            log.warning("the Ingress cannot look up %s: %r", host, error)
        return []

    async def _ask(self, name: str) -> list[IPv4Address]:
        from dns import message, rdatatype

        query = message.make_query(name, rdatatype.A).to_wire(prepend_length=True)
        connection = await namespaces.connect((self.server, 53), netns=self.netns)
        reader, writer = await asyncio.open_connection(sock=connection)
        with closing(writer):
            writer.write(query)
            reply = message.from_wire(await reader.readexactly(int.from_bytes(await reader.readexactly(2))))
        return [IPv4Address(each.address) for rrset in reply.answer if rrset.rdtype == rdatatype.A for each in rrset]

"""Cluster IPs and node ports, given out so that no two API servers can pick the same one.

Each address and port in use has a claim in the store, and only one writer can create a key. A claim is
made before its Service is written and dropped after, so a crash can leak a claim but cannot leave a value
in use and unclaimed. `address_repair.py` drops those that are leaked.
The claims on addresses are the IPAddress objects that Kubernetes shows too.
"""

import asyncio
import random
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from ipaddress import IPv4Address, IPv4Network
from itertools import chain
from typing import Any, NamedTuple
from uuid import uuid4

from minikube.api import clock
from minikube.api.errors import ApiError, Cause, Invalid, ServiceUnavailable
from minikube.api.meta import key_of
from minikube.api.resource import Key, Object
from minikube.api.resources import IP_ADDRESSES, SERVICES
from minikube.api.well_known import WITH_NODE_PORTS
from minikube.apiserver.options import Options
from minikube.store.protocol import Record, Stale, Store

NODE_PORTS = "nodeports.mkube"
MANAGED_BY = {"ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io"}


class Claim(NamedTuple):
    collection: str
    value: str

    @property
    def key(self) -> Key:
        return Key("", self.value)


def claims_of(service: Object | None) -> set[Claim]:
    spec = service.get("spec", {}) if service else {}
    ports = [spec.get("healthCheckNodePort"), *(port.get("nodePort") for port in spec.get("ports", ()))]
    claims = {Claim(NODE_PORTS, str(port)) for port in ports if port}
    if spec.get("clusterIP", "None") not in ("", "None"):
        claims.add(Claim(IP_ADDRESSES.name, spec["clusterIP"]))
    return claims


class Addresses:
    def __init__(self, store: Store, service_range: str, node_ports: range) -> None:
        self._store = store
        self._network = IPv4Network(service_range)
        self._addresses = range(int(self._network[1]), int(self._network[-1]))
        self._ports = node_ports

    def assign(self, service: dict[str, Any], old: Object | None, options: Options) -> None:
        """Fill in what the Service needs and lacks, from what it had or what is free. Nothing is claimed yet."""
        spec = service["spec"] = dict(service.get("spec", {}))
        if "ports" in spec:
            spec["ports"] = [dict(port) for port in spec["ports"]]
        if old is not None:
            _carry_over(spec, old["spec"])
        key = Key(service["metadata"]["namespace"], service["metadata"].get("name", ""))
        if causes := [*self._assign_address(spec, key), *self._assign_ports(spec, key, claims_of(old), options)]:
            raise Invalid.of(SERVICES.kind, "", key.name, causes)

    @asynccontextmanager
    async def claimed(self, service: Object, old: Object | None) -> AsyncIterator[None]:
        """Hold the Service's new claims while it is written. Raises Stale if another writer was quicker."""
        key, wanted = key_of(service), claims_of(service) - claims_of(old)
        made: dict[Claim, Record] = {}

        async def make(claim: Claim) -> None:
            made[claim] = await self.claim(claim, key)

        try:
            for failure in await asyncio.gather(*map(make, wanted), return_exceptions=True):
                if failure is not None:
                    raise failure
            yield
        except ServiceUnavailable:
            raise  # The Service may have been written all the same, so its claims are left for repair.
        except (Stale, ApiError):
            for claim, record in made.items():
                await self.drop_if_unused(claim, record)
            raise

    async def release(self, claims: Iterable[Claim], revision: int) -> None:
        """Drop what a Service gave up at `revision`. A newer claim belongs to its successor."""
        for claim in claims:
            if (record := self._store.get(claim.collection, claim.key)) and record.revision < revision:
                await self.drop_if_unused(claim, record)

    async def claim(self, claim: Claim, service: Key) -> Record:
        # A claim in the Service's own name was left by an earlier try. Rewriting it marks it as wanted again.
        held = self._store.get(claim.collection, claim.key)
        if held and holder_of(held) != service:
            raise Stale
        labels = {"ipaddress.kubernetes.io/ip-family": "IPv4", **MANAGED_BY}
        obj = {
            "kind": IP_ADDRESSES.kind if claim.collection == IP_ADDRESSES.name else "NodePort",
            "apiVersion": IP_ADDRESSES.api_version,
            "metadata": {
                "name": claim.value,
                "uid": str(uuid4()),
                "creationTimestamp": clock.timestamp(),
                "labels": labels,
            },
            "spec": {"parentRef": {"group": "", "resource": SERVICES.plural, **service._asdict()}},
        }
        return await self._store.put(claim.collection, claim.key, obj, expected=held.revision if held else 0)

    async def drop_if_unused(self, claim: Claim, record: Record) -> None:
        service = self._store.get(SERVICES.name, holder_of(record))
        if claim not in claims_of(service.object if service else None):
            with suppress(Stale, ApiError):  # Wanted again, or left for repair.
                await self._store.delete(claim.collection, claim.key, expected=record.revision)

    def _taken(self, claim: Claim, service: Key) -> bool:
        held = self._store.get(claim.collection, claim.key)
        return held is not None and holder_of(held) != service

    def _assign_address(self, spec: dict[str, Any], service: Key) -> Iterator[Cause]:
        if spec.get("type") == "ExternalName":
            return
        unbacked = spec.get("clusterIP") == "None" and not spec.get("selector")
        policy = spec.setdefault("ipFamilyPolicy", "RequireDualStack" if unbacked else "SingleStack")
        families = spec.setdefault("ipFamilies", ["IPv4", "IPv6"] if unbacked and policy != "SingleStack" else ["IPv4"])
        if not unbacked and policy == "RequireDualStack":
            why = 'Invalid value: "RequireDualStack": this cluster is not configured for dual-stack services'
            yield Cause("FieldValueInvalid", "spec.ipFamilyPolicy", why)
        elif not unbacked and "IPv6" in families:
            why = 'Invalid value: "IPv6": not configured on this cluster'
            yield Cause("FieldValueInvalid", f"spec.ipFamilies[{families.index('IPv6')}]", why)
        if not spec.get("clusterIP") and not spec.get("clusterIPs"):
            free = (str(IPv4Address(number)) for number in _shuffled(self._addresses, 16, 256))
            spec["clusterIP"] = self._first_free(IP_ADDRESSES.name, free, "cluster IP")
        elif fault := self._address_fault(spec.get("clusterIP", ""), service):
            why = f'Invalid value: ["{spec["clusterIP"]}"]: failed to allocate IP {spec["clusterIP"]}: {fault}'
            yield Cause("FieldValueInvalid", "spec.clusterIPs", why)
        if not spec.get("clusterIPs"):
            spec["clusterIPs"] = [spec["clusterIP"]]

    def _address_fault(self, address: str, service: Key) -> str | None:
        try:
            number = int(IPv4Address(address))
        except ValueError:  # "None" needs no claim, and validation explains the rest.
            return "the provided network does not match the current range" if ":" in address else None
        held = self._store.get(IP_ADDRESSES.name, Key("", address))
        if held is not None:
            return None if holder_of(held) == service else "provided IP is already allocated"
        return None if number in self._addresses else "the provided network does not match the current range"

    def _assign_ports(self, spec: dict[str, Any], service: Key, held: set[Claim], options: Options) -> Iterator[Cause]:
        if spec.get("type") not in WITH_NODE_PORTS:
            return
        slots = [(port, "nodePort", f"spec.ports[{i}].nodePort") for i, port in enumerate(spec.get("ports", ()))]
        if _needs_health_check(spec):
            slots.append((spec, "healthCheckNodePort", "spec.healthCheckNodePort"))
        used = {holder[field] for holder, field, _ in slots if holder.get(field)}
        # One port served on both TCP and UDP gets one node port.
        by_port = {port.get("port"): port["nodePort"] for port in spec.get("ports", ()) if port.get("nodePort")}
        for holder, field, path in slots:
            if number := holder.get(field):
                claim = Claim(NODE_PORTS, str(number))
                fault = None if claim in held else self._port_fault(number, self._taken(claim, service))
                if options.dry_run and number not in self._ports:  # Kubernetes' dry run does not look at the range.
                    options.warnings.append(f"{path}: only a dry run accepts {number}: {fault}")
                elif fault:
                    yield Cause("FieldValueInvalid", path, f"Invalid value: {number}: {fault}")
            elif holder is spec or spec.get("allocateLoadBalancerNodePorts", True):
                if holder.get("port") not in by_port:
                    free = (str(port) for port in _shuffled(self._ports, 32, 128) if port not in used)
                    by_port[holder.get("port")] = int(self._first_free(NODE_PORTS, free, "node port"))
                holder[field] = by_port[holder.get("port")]
                used.add(holder[field])

    def _port_fault(self, number: int, taken: bool) -> str | None:
        if number not in self._ports:
            valid = f"{self._ports[0]}-{self._ports[-1]}"
            return f"provided port is not in the valid range. The range of valid ports is {valid}"
        return "provided port is already allocated" if taken else None

    def _first_free(self, collection: str, values: Iterable[str], what: str) -> str:
        for value in values:
            if self._store.get(collection, Key("", value)) is None:
                return value
        raise ServiceUnavailable(f"failed to allocate a {what}: range is full; delete a Service that holds one")


def holder_of(claim: Record) -> Key:
    parent = claim.object.get("spec", {}).get("parentRef", {})
    return Key(parent.get("namespace", ""), parent.get("name", ""))


def _shuffled(values: range, share: int, most: int) -> Iterator[int]:
    """All of `values` from a random start, but the lowest last: those are the ones that people ask for by name."""
    low = min(max(16, len(values) // share), most) if len(values) > 16 else 0
    start = random.randrange(low, len(values))
    return chain(values[start:], values[low:start], values[:low])


def _needs_health_check(spec: Object) -> bool:
    return spec.get("type") == "LoadBalancer" and spec.get("externalTrafficPolicy") == "Local"


def _carry_over(spec: dict[str, Any], old: Object) -> None:
    """An update that leaves out an allocated value keeps it; one that changes the type sheds what no longer fits."""

    def settle(fields: Iterable[str], had: bool, needs: bool) -> None:
        for field in fields:
            if had and needs and not spec.get(field) and field in old:
                spec[field] = old[field]
            elif had and not needs and spec.get(field) == old.get(field):
                spec.pop(field, None)

    if spec.get("clusterIP") not in (None, "", old.get("clusterIP")):
        if spec.get("clusterIPs") in (None, old.get("clusterIPs")):
            spec["clusterIPs"] = [spec["clusterIP"]]
    elif not spec.get("clusterIP") and spec.get("clusterIPs") == old.get("clusterIPs"):
        spec.pop("clusterIPs", None)
    addresses = ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")
    settle(addresses, old.get("type") != "ExternalName", spec.get("type") != "ExternalName")
    settle(["healthCheckNodePort"], _needs_health_check(old), _needs_health_check(spec))

    previous = {port.get("name"): port["nodePort"] for port in old.get("ports", ()) if port.get("nodePort")}
    asked = {port["nodePort"] for port in spec.get("ports", ()) if port.get("nodePort")}
    for port in spec.get("ports", ()):
        if spec.get("type") not in WITH_NODE_PORTS:
            if asked <= set(previous.values()):
                port.pop("nodePort", None)
        elif not port.get("nodePort") and (kept := previous.get(port.get("name"))) and kept not in asked:
            port["nodePort"] = kept

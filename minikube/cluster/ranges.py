"""Which pod and Service ranges a cluster has.

Its objects hold addresses, so the ranges are stored with them: a snapshot brings its own, and the machines that share
an etcd agree. `cluster.json` has a copy, for commands that do not open the store.
"""

from contextlib import suppress

from minikube.api.address_plan import DEFAULT_PLAN, AddressPlan
from minikube.api.errors import MkubeError
from minikube.api.resource import Key
from minikube.api.resources import NAMESPACES
from minikube.cluster.config import Config
from minikube.cluster.control_plane import SHARED
from minikube.network import free_ranges
from minikube.store.protocol import Stale, Store

RANGES = Key("", "ranges")
ADOPTED = "the cluster now has the ranges that its objects were stored with"


async def settle(config: Config, store: Store, warnings: list[str]) -> AddressPlan:
    """The stored ranges, or for an empty store those of `config`, with any that it leaves open chosen now."""
    if (plan := _stored(store)) is None:
        used = free_ranges.ranges_in_use()
        plan = free_ranges.choose(used, config.pod_cidr, config.service_cidr)
        for own in (plan.pods, plan.services):
            if clash := next(filter(own.overlaps, used), None):
                warnings.append(f"this machine uses {clash}, and pods cannot reach what lies in the cluster's {own}")
        if plan != DEFAULT_PLAN or config.etcd_servers:
            record = {"metadata": {}, "pods": str(plan.pods), "services": str(plan.services)}
            with suppress(Stale):  # Another machine was quicker.
                await store.put(SHARED, RANGES, record, expected=0)
            await store.sync()
            plan = _stored(store) or plan
    if config.pod_cidr not in ("", str(plan.pods)) or config.service_cidr not in ("", str(plan.services)):
        if config.etcd_servers:
            raise MkubeError(f"the cluster in this etcd has {plan}; leave out --pod-cidr and --service-cidr")
        warnings[:] = [each for each in warnings if not each.startswith(ADOPTED)] + [f"{ADOPTED}: {plan}"]
    return plan


def _stored(store: Store) -> AddressPlan | None:
    """A store that has objects and no record has the default ranges."""
    for record in store.list(SHARED):
        if record.key == RANGES:
            return AddressPlan.of(record.object["pods"], record.object["services"])
    return DEFAULT_PLAN if store.get(NAMESPACES.name, Key("", "default")) else None

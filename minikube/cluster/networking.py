"""Starting the machine's network in the daemon, and reporting its health and metrics."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

from minikube.api.errors import MkubeError
from minikube.cluster.control_plane import ControlPlane
from minikube.network.machine import MachineNetwork


async def start(network: MachineNetwork, supervise: Callable[[Callable[[], Awaitable[None]]], None]) -> None:
    """Return once it is ready. `supervise` keeps it running from then on."""
    failures: list[MkubeError] = []

    async def run() -> None:
        try:
            await network.run()
        except MkubeError as error:
            if network.ready.is_set():
                raise
            failures.append(error)  # Trying again would not help, and `up` is waiting for the result.
            network.ready.set()

    supervise(run)
    await network.ready.wait()
    if failures:
        raise failures[0]


def report_to(plane: ControlPlane, network: MachineNetwork) -> None:
    """Add it to /readyz and /metrics, and let the API server call webhooks through it."""
    plane.cluster_netns = network.netns_to_pods
    plane.readiness.update({name: partial(_problem, network, name) for name in network.checks()})
    plane.metrics.append(partial(_dns_metrics, network))


def _dns_metrics(network: MachineNetwork) -> Iterator[Any]:
    from prometheus_client.core import CounterMetricFamily

    family = CounterMetricFamily(
        "mkube_dns_queries", "Queries answered by cluster DNS.", labels=("proto", "type", "rcode")
    )
    for labels, count in network.dns_queries.items():
        family.add_metric(labels, count)
    yield family


def _problem(network: MachineNetwork, check: str) -> str | None:
    return None if network.checks()[check] else "not running"

"""What whoever starts an API server may choose. Every field has a default that suits a test."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from minikube.api.address_plan import SERVICE_RANGE
from minikube.apiserver.auth import User
from minikube.client.node import NodeAgent


@dataclass(frozen=True)
class Settings:
    service_range: str = str(SERVICE_RANGE)
    node_ports: range = range(30000, 32768)
    # PEM. Without one, tokens are signed by a key that lasts as long as the process.
    signing_key: bytes | None = None
    # Bearer tokens that are accepted besides those of ServiceAccounts.
    tokens: Mapping[str, User] = field(default_factory=dict)
    # The agent of the node with this name, or None if it cannot be reached.
    node_agent: Callable[[str], NodeAgent | None] = lambda name: None
    # The path of the network namespace from which pods can be dialled, if this process has one.
    cluster_netns: Callable[[], str | None] = lambda: None
    # Further lines of /readyz. Each check returns what is wrong, or None.
    readiness: Mapping[str, Callable[[], str | None]] = field(default_factory=dict)
    # Further sources for /metrics. Each yields prometheus-client metric families, and is called at every scrape.
    metrics: Sequence[Callable[[], Iterable[Any]]] = ()

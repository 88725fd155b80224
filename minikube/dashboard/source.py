"""What the dashboard is given of a cluster: its API, and the few things that only the daemon knows."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from minikube.api.resource import Key, Resource
from minikube.client.audit import Page
from minikube.client.protocol import Client
from minikube.diagnose import Finding

Subject = tuple[Resource[Any], Key]


@dataclass(frozen=True)
class Source:
    name: str
    client: Client
    why: Callable[[Subject | None], Awaitable[list[Finding]]]  # As `mkube why` answers, with an object or with none.
    refused: Callable[[], Page]
    ingress_urls: Callable[[], tuple[str, str] | None]  # For HTTP and HTTPS. None without a network.

"""What the dashboard is given of a cluster: its API, and the few things that only the daemon knows."""

from collections.abc import Callable
from dataclasses import dataclass

from minikube.client.audit import Page
from minikube.client.protocol import Client


@dataclass(frozen=True)
class Source:
    name: str
    client: Client
    refused: Callable[[], Page]
    ingress_urls: Callable[[], tuple[str, str] | None]  # For HTTP and HTTPS. None without a network.

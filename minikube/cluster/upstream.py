"""What a machine's nodes need from the control plane, whether it is in this process or on another machine."""

import ssl
from typing import Protocol

from minikube.api.resource import Object
from minikube.client.protocol import Client


class Upstream(Protocol):
    @property
    def url(self) -> str: ...

    @property
    def address(self) -> str:
        """This machine's, as the other machines of the cluster reach it."""

    def client(self, manager: str, user: str = "") -> Client:
        """`user` counts only in the API server's own process. Elsewhere the machine's certificate says who it is."""

    async def kubelet_tls(self, node: Object) -> ssl.SSLContext:
        """For serving the kubelet's API of one of this machine's nodes. Its certificate is signed now."""

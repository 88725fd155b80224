"""A joined machine's connection to its control plane, and getting and renewing its node's certificate."""

from __future__ import annotations

import asyncio
import ssl
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from minikube.api.errors import MkubeError
from minikube.api.meta import condition_of, key_of
from minikube.api.resource import Key
from minikube.api.resources import CERTIFICATE_SIGNING_REQUESTS, SERVICES
from minikube.client import kubeconfig as kubeconfigs
from minikube.client.http import HttpClient
from minikube.client.informer import Informer
from minikube.client.protocol import Client, Scope
from minikube.cluster import certificates, kubeconfig, sockets
from minikube.cluster.certificates import CertKeyPair
from minikube.cluster.config import Config
from minikube.cluster.folder import Folder, write_private
from minikube.cluster.pki import CHECK_SECONDS, stored_certificate, stored_key, tls_server
from minikube.cluster.signer import FOR_NODES

if TYPE_CHECKING:
    from minikube.api.types.certificates import CertificateSigningRequest

SIGNING_SECONDS = 30


class RemoteControlPlane:
    def __init__(self, folder: Folder, config: Config, connection: kubeconfigs.ClientConfig, http: HttpClient) -> None:
        self.url = connection.servers[0]
        self.endpoints = [sockets.host_and_port(server) for server in connection.servers]
        self.address = sockets.address_towards(*self.endpoints[0])
        self._folder = folder
        self._config = config
        self._connection = connection
        self._http = http
        self._agent: ssl.SSLContext | None = None
        self._has_certificate = asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def open(cls, folder: Folder, config: Config) -> AsyncIterator[Self]:
        connection = kubeconfigs.load(Path(config.joined_kubeconfig or folder.kubeconfig))
        async with HttpClient(connection, "kubelet") as http:
            await _reach_any(http, connection.servers)
            yield cls(folder, config, connection, http)

    def client(self, manager: str, user: str = "") -> Client:
        return self._http

    async def agent_tls(self, node: str) -> ssl.SSLContext:
        await self._has_certificate.wait()
        assert self._agent
        return self._agent

    async def keep_renewed(self) -> None:
        folder, tls = self._folder, self._connection.tls
        if tls is None or not self._config.nodes or self._config.nodes[0].fake:
            return
        node = self._config.nodes[0].name
        ca = "".join(map(ssl.DER_cert_to_PEM_cert, tls.get_ca_certs(binary_form=True)))
        while True:
            pair = CertKeyPair(stored_certificate(folder, "node"), stored_key(folder, "node"))
            if not certificates.is_valid(pair, ca, certificates.node_subject(node).hosts):
                pair = await request_certificate(self._http, folder, node)
                if not self._config.joined_kubeconfig:
                    kubeconfig.write(folder, self._connection.servers, ca, *pair)
                    kubeconfigs.load_key_pair(tls, pair.certificate + pair.key)
            self._agent = self._agent or tls_server(ca, pair, clients=ssl.CERT_REQUIRED)
            kubeconfigs.load_key_pair(self._agent, pair.certificate + pair.key)
            self._has_certificate.set()
            await asyncio.sleep(CHECK_SECONDS)


async def request_certificate(client: Client, folder: Folder, node: str) -> CertKeyPair:
    """Have the cluster sign a certificate for this node. The key never leaves the machine."""
    key = stored_key(folder, "node")
    request: CertificateSigningRequest = {
        "metadata": {"generateName": "node-"},
        "spec": {
            "request": b64encode(certificates.signing_request(certificates.node_subject(node), key).encode()).decode(),
            "signerName": FOR_NODES,
            "usages": ["digital signature", "client auth"],
        },
    }
    created = await client.create(CERTIFICATE_SIGNING_REQUESTS, request)
    certificate = await _signed(client, key_of(created))
    write_private(folder.pki / "node.crt", certificate)
    return CertKeyPair(certificate, key)


async def _signed(client: Client, key: Key) -> str:
    requests = Informer(client, CERTIFICATE_SIGNING_REQUESTS, Scope(fields=f"metadata.name={key.name}"))
    states: asyncio.Queue[CertificateSigningRequest | None] = asyncio.Queue()
    following = asyncio.create_task(requests.run())
    try:
        with requests.subscription(lambda _old, new: states.put_nowait(new)):
            async with asyncio.timeout(SIGNING_SECONDS):
                while request := await states.get():
                    if refusal := condition_of(request, "Denied") or condition_of(request, "Failed"):
                        raise MkubeError(f"the cluster refused this node a certificate: {refusal.get('message')}")
                    if certificate := request.get("status", {}).get("certificate"):
                        return b64decode(certificate).decode()
    except TimeoutError:
        pass
    finally:
        following.cancel()
    raise MkubeError(f"the cluster did not sign the request {key.name}; see `kubectl get certificatesigningrequests`")


async def _reach_any(http: HttpClient, servers: Sequence[str]) -> None:
    """Fail now, with the reason, if no server accepts this node. Each failure moves the client on to the next."""
    for server in servers:
        try:
            await http.get(SERVICES, Key("default", "kubernetes"))
        except MkubeError:
            if server == servers[-1]:
                raise
        else:
            return

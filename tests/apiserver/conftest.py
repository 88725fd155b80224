"""An API server on real sockets, in the test's own event loop."""

import asyncio
import socket
import ssl
from contextlib import AsyncExitStack

import httpx
import pytest

from minikube.apiserver.http import serve
from minikube.client.kubeconfig import load_key_pair, tls_client
from minikube.cluster import certificates
from minikube.cluster.certificates import Subject
from tests.support.in_process import stop


class Ca:
    def __init__(self):
        self._pair = certificates.self_signed_ca(certificates.new_key())

    def client(self, user=None, *groups):
        return tls_client(self._pair.certificate, *(self._issue(Subject(user, groups)) if user else ()))

    def server(self):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=self._pair.certificate)
        tls.verify_mode = ssl.CERT_OPTIONAL
        load_key_pair(tls, "\n".join(self._issue(Subject("server", hosts=("127.0.0.1",)))))
        return tls

    def _issue(self, subject):
        key = certificates.new_key()
        return certificates.issue(self._pair, subject, certificates.public_key_of(key)), key


class ApiSockets:
    def __init__(self, unix, tcp, ca, clients):
        self.path = unix.getsockname()
        self.port = tcp.getsockname()[1]
        self._ca = ca
        self._clients = clients

    def admin(self):
        transport = httpx.AsyncHTTPTransport(uds=self.path, verify=False)
        return self._closing(httpx.AsyncClient(transport=transport, base_url="http://mkube", timeout=30))

    def over_tls(self, user=None, *groups):
        tls = self._ca.client(user, *groups)
        return self._closing(
            httpx.AsyncClient(verify=tls, base_url=f"https://127.0.0.1:{self.port}", trust_env=False, timeout=30)
        )

    async def raw(self, request):
        reader, writer = await asyncio.open_unix_connection(self.path)
        self._clients.callback(writer.close)
        writer.write(request)
        return reader, writer

    def _closing(self, client):
        self._clients.push_async_callback(client.aclose)
        return client


@pytest.fixture(scope="session")
def ca():
    return Ca()


@pytest.fixture
async def sockets(server, ca, caplog, tmp_path_factory):
    with socket.socket(socket.AF_UNIX) as unix, socket.create_server(("127.0.0.1", 0)) as tcp:
        unix.bind(str(tmp_path_factory.mktemp("api") / "s"))
        unix.listen()
        started = asyncio.Event()
        serving = asyncio.create_task(serve(server, [(unix, None), (tcp, ca.server())], started))
        await started.wait()
        async with AsyncExitStack() as clients:
            yield ApiSockets(unix, tcp, ca, clients)
        await stop([serving])
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]


@pytest.fixture
def http(sockets):
    return sockets.admin()

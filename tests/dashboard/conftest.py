import socket
from types import SimpleNamespace

import httpx
import pytest

from minikube.cluster.dashboard import Dashboard


@pytest.fixture
def network():
    return SimpleNamespace(ingress_url="http://127.0.0.1:8080", ingress_tls_url="https://127.0.0.1:8443")


@pytest.fixture
async def http(server, api, start, network):
    with socket.create_server((Dashboard.ADDRESS, 0)) as listener:
        dashboard = Dashboard(listener, api, "demo", server.registry.audit.record, network)
        start(dashboard.serve())
        query = httpx.URL(await dashboard.link()).params
        async with httpx.AsyncClient(base_url=dashboard.url, params=query, trust_env=False, timeout=60) as http:
            yield http

import socket

import httpx
import pytest

from tests.network.ingress_lab import IngressLab, to
from tests.network.lab import Lab


@pytest.fixture
async def new_lab(context, start):
    """`await new_lab(nodes=2)`: real namespaces under the real API, with the test standing in for the kubelets."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("networks are made only on a private test host: run the tests with scripts/test")
    labs = []

    async def new_lab(nodes=2, **settings):
        labs.append(lab := Lab(context, start))
        await lab.open(nodes, **settings)
        return lab

    yield new_lab
    for lab in labs:
        await lab.close()


@pytest.fixture
async def lab(new_lab):
    return await new_lab()


@pytest.fixture
async def bare_lab(new_lab):
    lab = await new_lab(1)
    async with httpx.AsyncClient(base_url=lab.network.ingress_url, verify=False, trust_env=False) as http:
        yield IngressLab(lab, http)


@pytest.fixture
async def ingress_lab(bare_lab):
    await bare_lab.backend("web")
    await bare_lab.ingress("web", defaultBackend=to("web"))
    await bare_lab.serves("any", "/", "web")
    return bare_lab

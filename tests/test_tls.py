"""A CA from a plain `openssl req -x509`, under Python 3.13's rules. Registries are in images/test_registries.py."""

import ssl

import httpx
import pytest

from minikube.api.errors import ServiceUnavailable
from minikube.client.kubeconfig import tls_client
from minikube.cluster.config import Config
from minikube.cluster.control_plane import _etcd_tls
from minikube.store.etcd import EtcdStore
from tests.support.etcd import running_etcd
from tests.support.mock_http import serving
from tests.support.openssl import PlainCa, make_strict


@pytest.fixture
def ca(tmp_path, monkeypatch):
    make_strict(monkeypatch)
    return PlainCa(tmp_path)


def test_a_kubeconfigs_ca_is_accepted_where_pythons_default_refuses_it(ca):
    with serving(lambda _: (200, {}, b"ok"), ca.server()) as host:
        with pytest.raises(httpx.ConnectError, match="key usage extension"):
            httpx.get(f"https://{host}", verify=ssl.create_default_context(cafile=ca.file), trust_env=False)

        assert httpx.get(f"https://{host}", verify=tls_client(ca.file.read_text()), trust_env=False).text == "ok"


async def open_etcd(ca, *flags, server="serverAuth,clientAuth", client="clientAuth"):
    (certificate, key), ours = ca.issue(server), ca.issue(client)
    flags += (f"--cert-file={certificate}", f"--key-file={key}", f"--trusted-ca-file={ca.file}", "--client-cert-auth")
    with running_etcd(ca.folder, *flags, scheme="https") as url:
        config = Config(etcd_servers=[url], etcd_cafile=ca.file, etcd_certfile=ours[0], etcd_keyfile=ours[1])
        store = await EtcdStore.open([url], _etcd_tls(config))
        await store.close()
        return store


async def test_etcds_ca_is_accepted(ca):
    assert (await open_etcd(ca)).revision > 0


@pytest.mark.parametrize(
    ("flags", "usages", "cause"),
    [
        (["--enable-grpc-gateway=false"], {}, "JSON gateway is off.*enable-grpc-gateway: true"),
        ([], {"server": "serverAuth"}, "its own certificate does not allow client use.*add clientAuth"),
        ([], {"client": "serverAuth"}, "--etcd-certfile .* allows client use"),
    ],
    ids=["no gateway", "etcd's certificate", "our certificate"],
)
async def test_what_keeps_etcd_from_serving_is_named(ca, flags, usages, cause):
    with pytest.raises(ServiceUnavailable, match=cause):
        await open_etcd(ca, *flags, **usages)

"""`Cluster.url`, used by a plain HTTP client."""

import httpx
import pytest

from minikube.testing import Cluster, MkubeError
from tests.support import gateways
from tests.support.pods import thing

# It starts late and has no probe. /old redirects by the Host header, as web frameworks do.
SERVER = """
import os, threading, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        origin = f"{self.headers['X-Forwarded-Proto']}://{self.headers['Host']}"
        head = f"307 Moved\\r\\nLocation: {origin}/new" if self.path == "/old" else "200 OK"
        body = f"{os.environ['VERSION']} {self.server.server_port} {origin}{self.path}"
        self.wfile.write(f"HTTP/1.0 {head}\\r\\n\\r\\n{body}".encode())

time.sleep(0.5)
for address in (("127.0.0.1", 7000), ("", 9090), ("", 8080)):
    threading.Thread(target=ThreadingHTTPServer(address, Handler).serve_forever).start()
"""
PORTS = [{"name": "metrics", "port": 9090}, {"name": "http", "port": 80, "targetPort": 8080}]


def shop(version="v1"):
    main = {"name": "main", "image": "host", "command": ["python3", "-c", SERVER]}
    main |= {"env": [{"name": "VERSION", "value": version}], "ports": [{"containerPort": 8080}]}
    template = {
        "metadata": {"labels": {"app": "shop"}},
        "spec": {"terminationGracePeriodSeconds": 0, "containers": [main]},
    }
    spec = {"selector": {"matchLabels": {"app": "shop"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "shop"}, "spec": spec}


def service(name="shop", **spec):
    return thing("Service", name, spec={"selector": {"app": "shop"}, "ports": PORTS, **spec})


def ingress(name, *hosts, annotations=None, **spec):
    backend = {"service": {"name": "shop", "port": {"name": "http"}}}
    http = {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}
    spec |= {"rules": [{"host": host, "http": http} for host in hosts]} if hosts else {"defaultBackend": backend}
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec}


def get(url):
    return httpx.get(url, trust_env=False, follow_redirects=True, timeout=30).raise_for_status().text.split()


@pytest.fixture(scope="module")
def shared(new_module_cluster):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MKUBE_HOME", str(new_module_cluster(up=False).home))
        with Cluster() as cluster:
            yield cluster


@pytest.fixture
def here(shared):
    with shared.isolated() as cluster:
        yield cluster


def test_a_services_url_works_at_once_and_across_a_rollout(here):
    here.apply(shop(), service(), service("each", clusterIP="None"))

    url = here.url("service/shop")

    assert get(url)[:2] == get(here.url("svc/each"))[:2] == ["v1", "8080"]
    assert get(here.url("service/shop", port="metrics"))[1] == "9090"
    assert here.url("service/shop", port=80) == url
    here.apply(shop("v2"))
    here.wait("deployment/shop")
    here.wait("endpoints/shop", lambda found: len(found["subsets"][0]["addresses"]) == 1)
    assert get(url)[0] == "v2"


def test_a_pods_url_reaches_even_its_loopback(here):
    here.apply(shop())
    here.wait("deployment/shop")
    pod = "pod/" + here.get_all("pods")[0]["metadata"]["name"]

    assert (get(here.url(pod))[1], get(here.url(pod, port=7000))[1]) == ("8080", "7000")
    with pytest.raises(TimeoutError, match="nothing listens on its port"):
        here.url(pod, port=1, timeout=0)


def test_an_ingress_is_asked_for_its_own_host_and_scheme(here):
    redirected = {"nginx.ingress.kubernetes.io/ssl-redirect": "true"}
    secure = ingress("secure", "pay.example.com", annotations=redirected, tls=[{"hosts": ["pay.example.com"]}])
    here.apply(shop(), service(), ingress("shop", "shop.example.com", "*.example.org"), secure, ingress("any"))

    assert get(here.url("ingress/shop") + "/old")[2] == "http://shop.example.com/new"
    assert get(here.url("ingress/shop", host="eu.example.org"))[2] == "http://eu.example.org/"
    assert get(here.url("ingress/secure") + "/old")[2] == "https://pay.example.com/new"
    assert get(url := here.url("ingress/any"))[2] == url + "/"


def test_urls_end_with_their_test_and_the_next_can_use_the_same_host(shared):
    for version in ("v1", "v2"):
        with shared.isolated() as cluster:
            cluster.apply(shop(version), service(), ingress("shop", "shop.example.com"))
            urls = cluster.url("ingress/shop"), cluster.url("service/shop")
            assert [get(url)[0] for url in urls] == [version, version]
        for url in urls:
            with pytest.raises(httpx.ConnectError):
                get(url)


def test_parallel_clusters_have_urls_of_their_own(here):
    with Cluster() as other:
        for cluster, version in ((here, "v1"), (other, "v2")):
            cluster.apply(shop(version), service(), ingress("shop", "shop.example.com"))

        assert [get(cluster.url("ingress/shop"))[0] for cluster in (here, other)] == ["v1", "v2"]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("service/nope", {}, "not found"),
        ("serviceaccount/default", {}, "has no URL"),
        ("service/two", {}, r"has several ports; give port=, one of 1 \(a\), 2 \(b\)"),
        ("service/shop", {"port": 8080}, "has no TCP port 8080"),
        ("ingress/shop", {"host": "other.example"}, 'no rule for the host "other.example"; it has shop.example'),
        ("ingress/foreign", {}, "is of another class"),
        ("service/shop", {"timeout": 0}, "(?s)it has no ready endpoint.*app=shop"),
        ("ingress/shop", {"timeout": 0}, "service/shop: it has no ready endpoint"),
    ],
)
def test_what_has_no_url_is_explained(here, target, options, message):
    two = service("two", ports=[{"name": "a", "port": 1}, {"name": "b", "port": 2}])
    here.apply(service(), two, ingress("shop", "shop.example"), ingress("foreign", ingressClassName="traefik"))

    with pytest.raises((MkubeError, TimeoutError), match=message):
        here.url(target, **options)


def test_an_ingress_whose_backend_is_an_external_name_has_a_url(here):
    target = f"real.{here.namespace}.svc.cluster.local"
    alias = thing("Service", "shop", spec={"type": "ExternalName", "externalName": target, "ports": PORTS})
    here.apply(shop(), service("real", clusterIP="None"), alias, ingress("shop", "shop.example"))
    here.url("service/real")

    assert get(here.url("ingress/shop")) == ["v1", "8080", "http://shop.example/"]
    with pytest.raises(MkubeError, match=f"only another name for {target}"):
        here.url("service/shop")


def test_a_gateways_or_a_routes_url_has_its_host_and_scheme(here, tmp_path):
    here.apply(*gateways.minimal_crds())
    here.wait(f"crd/httproutes.{gateways.GROUP}", "Established")
    secure = gateways.listener("secure", 8443, secrets=["shop"], hostname="*.example")
    objects = [
        gateways.tls_secret("shop", "shop.example", tmp_path),
        gateways.gateway("edge", gateways.listener("plain", 8000), secure),
        gateways.gateway("foreign", secure, of="traefik"),
        gateways.route("shop", gateways.rule("shop"), hosts=["shop.example", "shop.test"]),
    ]
    here.apply(shop(), service(), *({**each, "metadata": {"name": each["metadata"]["name"]}} for each in objects))

    assert get(here.url("httproute/shop") + "/old")[2] == "https://shop.example/new"
    assert get(here.url("gateway/edge", port=8000))[2] == "http://shop.example/"
    assert get(here.url("httproute/shop", host="shop.test"))[2] == "http://shop.test/"
    with pytest.raises(MkubeError, match="is of another class"):
        here.url("gateway/foreign")
    with pytest.raises(TimeoutError, match="no accepted route"):
        here.url("httproute/shop", host="other.test", timeout=0)

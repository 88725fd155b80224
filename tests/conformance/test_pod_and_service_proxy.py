"""The API server passes requests on to pods and Services."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import agent, service, start_agents
from tests.support.conformance import conformance
from tests.support.openssl import PlainCa
from tests.support.rest import named
from tests.support.waiting import until

TARGETS = pytest.mark.parametrize("target", ["pods/web", "services/plain"])


@pytest.fixture(scope="module", autouse=True)
def web(rest, tmp_path_factory):
    certificate, key = PlainCa(tmp_path_factory.mktemp("tls")).issue()
    rest.post("secrets", named("tls", stringData={"tls.crt": certificate.read_text(), "tls.key": key.read_text()}))
    labels, targets = (
        {"app": "web"},
        {"by-name": "http", "by-number": 162, "tls-by-name": "https", "tls-by-number": 462},
    )
    ports = [{"name": name, "port": 80 + n, "targetPort": target} for n, (name, target) in enumerate(targets.items())]
    rest.post("services", service("web", *ports, selector=labels))
    rest.post("services", service("plain", {"port": 80}, selector=labels))
    declared = [{"containerPort": 80}, {"name": "http", "containerPort": 160}, {"name": "https", "containerPort": 460}]
    listeners = "http:80", "http:160", "http:162", "https:460", "https:462"
    start_agents(rest, agent("web", *listeners, labels=labels, ports=declared, tls="tls"))
    for path in "services/plain", "services/https:web:tls-by-name", "services/https:web:tls-by-number":
        until(lambda path=path: rest.get(f"{path}/proxy/"))


@conformance("Proxy through apiserver to a Service")
def test_every_way_to_name_a_port_reaches_it_with_many_requests_at_once(rest):
    ports = {
        "services/web:by-name": 160,
        "services/http:web:by-name": 160,
        "services/web:by-number": 162,
        "services/web:81": 162,
        "services/https:web:tls-by-name": 460,
        "services/https:web:tls-by-number": 462,
        "pods/web": 80,
        "pods/web:160": 160,
        "pods/http:web:162": 162,
        "pods/https:web:460": 460,
    }

    with ThreadPoolExecutor(len(ports)) as pool:
        reached = list(pool.map(lambda target: rest.get(f"{target}/proxy/")["port"], [*ports] * 5))

    assert reached == [*ports.values()] * 5


@conformance("Proxy through apiserver to a Service")
@pytest.mark.parametrize("target", ["pods/web", "pods/http:web:160", "pods/https:web:460", "services/web:by-name"])
def test_a_pages_links_lead_back_through_the_proxy(rest, target):
    prefix = rest.url(f"{target}/proxy")

    assert rest.send("GET", f"{prefix}/page").text == f'<a href="{prefix}/next">next</a>'


@conformance("Proxy, validate ProxyWithPath responses")
@TARGETS
def test_every_method_is_passed_on_with_its_path(rest, target):
    for method in "DELETE", "GET", "OPTIONS", "PATCH", "POST", "PUT":
        seen = rest.call(method, f"{target}/proxy/some/path", code=200, content="text", q=method)
        assert (seen["method"], seen["path"], seen["body"]) == (method, f"/some/path?q={method}", "text")

    head = rest.send("HEAD", f"{target}/proxy/some/path")
    assert (head.status_code, head.content) == (200, b"")


@conformance("Proxy, validate Proxy responses")
@TARGETS
def test_with_no_path_reads_are_redirected_and_the_rest_passed_on(rest, target):
    for method in "DELETE", "OPTIONS", "PATCH", "POST", "PUT":
        seen = rest.call(method, f"{target}/proxy", code=200, q=method)
        assert (seen["method"], seen["path"]) == (method, f"/?q={method}")

    for method in "GET", "HEAD":
        reply = rest.send(method, f"{target}/proxy", q=method)
        assert (reply.status_code, reply.headers["Location"]) == (301, rest.url(f"{target}/proxy/?q={method}"))

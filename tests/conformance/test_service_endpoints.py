"""Endpoints and EndpointSlices follow Services and their pods."""

import pytest

from tests.support.agents import agent, service, start_agents
from tests.support.conformance import conformance
from tests.support.operations import operations
from tests.support.rest import names
from tests.support.waiting import until

SLICES = "discovery.k8s.io/v1:endpointslices"


@pytest.fixture(scope="module")
def client(rest):
    return start_agents(rest, agent("client"))["client"]


def slices(rest, name, path=SLICES):
    return rest.get(path, labelSelector=f"kubernetes.io/service-name={name}")["items"]


def in_slices(found):
    return {
        (port["name"], address, port["port"])
        for each in found
        for port in each.get("ports") or ()
        for endpoint in each.get("endpoints") or ()
        for address in endpoint["addresses"]
        if endpoint["conditions"]["ready"]
    }


def in_endpoints(endpoints):
    return {
        (port.get("name", ""), address["ip"], port["port"])
        for subset in endpoints.get("subsets", ())
        for port in subset["ports"]
        for address in subset.get("addresses", ())
    }


def expect(rest, name, *targets):
    """Both kinds come to list just these: each a port's name, an address and a port's number."""

    def check():
        found = slices(rest, name)
        assert found
        assert in_slices(found) == in_endpoints(rest.get(f"endpoints/{name}")) == set(targets)

    until(check)


@conformance("Service, endpoints")
def test_endpoints_come_and_go_with_pods(rest, client):
    labels = {"app": "basic"}
    address = rest.post("services", service("basic", selector=labels))["spec"]["clusterIP"]
    expect(rest, "basic")

    (first,) = start_agents(rest, agent("first", labels=labels)).values()
    expect(rest, "basic", ("", first.address, 8080))
    until(lambda: client.call(address, 80) == ("first", 8080))
    (second,) = start_agents(rest, agent("second", labels=labels)).values()
    expect(rest, "basic", ("", first.address, 8080), ("", second.address, 8080))
    until(lambda: client.call(address, 80) == ("second", 8080))

    rest.delete("pods/second")
    expect(rest, "basic", ("", first.address, 8080))
    until(lambda: all(client.call(address, 80) == ("first", 8080) for _ in range(8)))
    rest.delete("pods/first")
    expect(rest, "basic")


@conformance("Service, endpoints with multiple ports")
@conformance("EndpointSlice API", which="for Pods matching a Service")
def test_a_named_port_leads_only_to_the_pods_that_have_it(rest, client):
    labels, ports = {"app": "named"}, {"a": 80, "b": 81}
    by_name = [{"name": name, "port": port, "targetPort": name} for name, port in ports.items()]
    address = rest.post("services", service("named", *by_name, selector=labels))["spec"]["clusterIP"]
    rest.post("services", service("numbered", selector=labels))
    rest.post("services", service("unmatched", {"port": 80, "targetPort": "none"}, selector=labels))
    expect(rest, "named")

    def start(name, port):
        manifest = agent(name, f"http:{port}", labels=labels, ports=[{"name": name, "containerPort": port}])
        return name, start_agents(rest, manifest)[name].address, port

    expect(rest, "named", a := start("a", 100))
    expect(rest, "named", a, b := start("b", 101))
    expect(rest, "numbered", ("", a[1], 8080), ("", b[1], 8080))
    expect(rest, "unmatched")
    until(lambda: [client.call(address, port) for port in ports.values()] == [("a", 100), ("b", 101)])
    for endpoint in (endpoint for each in slices(rest, "named") for endpoint in each.get("endpoints") or ()):
        target = rest.get(f"pods/{endpoint['targetRef']['name']}")
        assert endpoint["targetRef"]["uid"] == target["metadata"]["uid"]
        assert endpoint["addresses"] == [target["status"]["podIP"]]

    rest.delete("pods/a")
    expect(rest, "named", b)
    rest.delete("pods/b")
    expect(rest, "named")


@conformance("EndpointSlice API", which="create and delete Endpoints and EndpointSlices")
def test_a_service_with_a_selector_has_both_kinds_while_it_exists(rest):
    made = rest.post("services", service("empty", selector={"app": "none"}))
    expect(rest, "empty")

    (placeholder,) = slices(rest, "empty")
    assert (
        placeholder["metadata"]["labels"]["endpointslice.kubernetes.io/managed-by"] == "endpointslice-controller.k8s.io"
    )
    assert [owner["uid"] for owner in placeholder["metadata"]["ownerReferences"]] == [made["metadata"]["uid"]]
    assert rest.get("endpoints/empty")["metadata"]["labels"] == {
        "endpoints.kubernetes.io/managed-by": "endpoint-controller"
    }

    rest.delete("services/empty")
    until(lambda: rest.get("endpoints/empty", code=404) and not slices(rest, "empty"))


@conformance("EndpointSlice Mirroring")
def test_a_mirror_follows_every_change_to_hand_made_endpoints(rest):
    def endpoints(address):
        subset = {"addresses": [{"ip": address}], "ports": [{"name": "db", "port": 5432}]}
        return {"metadata": {"name": "manual"}, "subsets": [subset]}

    rest.post("services", service("manual", {"name": "db", "port": 80}))
    rest.post("endpoints", endpoints("192.0.2.1"))
    expect(rest, "manual", ("db", "192.0.2.1", 5432))
    rest.put("endpoints/manual", endpoints("192.0.2.2"))
    expect(rest, "manual", ("db", "192.0.2.2", 5432))

    rest.delete("endpoints/manual")
    until(lambda: not slices(rest, "manual"))


@conformance("Kubernetes Service")
@conformance("Find Kubernetes Service in default Namespace")
@conformance("EndpointSlice API", which="pointing to API Server")
def test_the_api_server_has_a_service_with_endpoints_of_both_kinds(rest):
    everywhere = {
        (each["metadata"]["namespace"], each["metadata"]["name"]): each
        for each in rest.get("/api/v1/services")["items"]
    }
    (port,) = everywhere["default", "kubernetes"]["spec"]["ports"]
    found = slices(rest, "kubernetes", "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices")

    assert (port["name"], port["port"], port["protocol"]) == ("https", 443, "TCP")
    assert names({"items": found}) == ["kubernetes"]
    assert in_slices(found) == in_endpoints(rest.get("/api/v1/namespaces/default/endpoints/kubernetes")) != set()


@conformance("Service endpoint latency, thresholds")
def test_each_of_a_hundred_new_services_gets_its_endpoint(rest, client):
    """No time is measured: the watch's own limit on silence is 30 s, and the list allows 50 s."""
    rest.patch("pods/client", {"metadata": {"labels": {"app": "many"}}})
    with (
        operations(rest, "v1", "services") as services,
        rest.watch("endpoints", labelSelector=services.selector) as events,
    ):
        for number in range(100):
            services.create(service(name := f"many-{number}", selector={"app": "many"}))
            ready = (each["object"] for each in events if each["object"].get("subsets"))
            assert in_endpoints(next(e for e in ready if e["metadata"]["name"] == name)) == {("", client.address, 8080)}
        services.delete_collection()

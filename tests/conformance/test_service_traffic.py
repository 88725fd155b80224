"""Connections through Services: their types, ports, protocols, affinity and hand-made EndpointSlices."""

from itertools import cycle

import pytest

from tests.support.agents import agent, node_addresses, service, start_agents
from tests.support.conformance import conformance, needs
from tests.support.operations import unique
from tests.support.waiting import until

WEB, SERVERS = {"app": "web"}, {"web-0", "web-1", "web-2"}
BY_ADDRESS_AND_NAME = pytest.mark.parametrize("by", ["address", pytest.param("name", marks=needs("cluster DNS"))])


@pytest.fixture(scope="module")
def agents(rest):
    listeners, nodes = ("http:8080", "http:8090", "udp:8080"), cycle(node_addresses(rest))
    servers = [agent(name, *listeners, labels=WEB, nodeName=next(nodes)) for name in sorted(SERVERS)]
    return start_agents(rest, agent("client"), *servers)


@pytest.fixture
def client(agents):
    return agents["client"]


def frontends(rest, made, by):
    """Every host and port at which a Service of one port is to answer."""
    (port,) = made["spec"]["ports"]
    if by == "name":
        return [(made["metadata"]["name"], port["port"])]
    on_nodes = [(address, port["nodePort"]) for address in node_addresses(rest).values() if "nodePort" in port]
    return [(made["spec"]["clusterIP"], port["port"]), *on_nodes]


def answering(client, frontend, calls):
    return {(client.call(*frontend) or [None])[0] for _ in range(calls)}


def reaches_every_server(client, frontend):
    until(lambda: client.call(*frontend) is not None)
    until(lambda: answering(client, frontend, 12) == SERVERS)


def sticks_to_one_server(client, frontend):
    until(lambda: client.call(*frontend) is not None)
    until(lambda: answering(client, frontend, 16) in [{name} for name in SERVERS])
    assert len(answering(client, frontend, 8) - {None}) == 1


@conformance("Service, NodePort Service")
@BY_ADDRESS_AND_NAME
def test_a_node_port_answers_on_every_node_and_at_its_cluster_ip(rest, client, by):
    made = rest.post("services", service(unique("web"), type="NodePort", selector=WEB))

    assert 30000 <= made["spec"]["ports"][0]["nodePort"] <= 32767
    for frontend in frontends(rest, made, by):
        reaches_every_server(client, frontend)


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("ClusterIP", marks=conformance("Service, change type, ExternalName to ClusterIP")),
        pytest.param("NodePort", marks=conformance("Service, change type, ExternalName to NodePort")),
    ],
)
@BY_ADDRESS_AND_NAME
def test_an_external_name_becomes_a_service_of_pods(rest, client, kind, by):
    name = unique("web")
    spec = {"type": "ExternalName", "externalName": "db.example.com", "selector": WEB}
    made = rest.post("services", {"metadata": {"name": name}, "spec": spec})
    assert "clusterIP" not in made["spec"]

    del made["spec"]["externalName"]
    made["spec"] |= {"type": kind, "ports": [{"port": 80, "targetPort": 8080}]}
    changed = rest.put(f"services/{name}", made)

    assert changed["spec"]["clusterIPs"] == [changed["spec"]["clusterIP"]]
    assert ("nodePort" in changed["spec"]["ports"][0]) == (kind == "NodePort")
    for frontend in frontends(rest, changed, by):
        reaches_every_server(client, frontend)


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("ClusterIP", marks=conformance("Service, change type, ClusterIP to ExternalName")),
        pytest.param("NodePort", marks=conformance("Service, change type, NodePort to ExternalName")),
    ],
)
@BY_ADDRESS_AND_NAME
def test_a_service_that_becomes_an_external_name_gives_up_its_address_and_port(rest, client, kind, by):
    target = rest.post("services", service(unique("target"), selector=WEB))
    full_name = f"{target['metadata']['name']}.{rest.namespace}.svc.cluster.local"
    made = rest.post("services", service(name := unique("web"), type=kind, selector=WEB))
    former, (port,) = frontends(rest, made, "address"), made["spec"]["ports"]
    until(lambda: client.call(*former[-1]) is not None)

    spec = made["spec"] | {"type": "ExternalName", "externalName": full_name}
    changed = rest.put(f"services/{name}", made | {"spec": spec})

    assert not changed["spec"].keys() & {"clusterIP", "clusterIPs", "ipFamilies", "externalTrafficPolicy"}
    assert "nodePort" not in changed["spec"]["ports"][0]
    if by == "name":
        until(lambda: client.resolve(name) == [full_name, [target["spec"]["clusterIP"]]])
    else:
        until(lambda: client.call(*former[-1]) is None)
        heir = service(unique("heir"), port, type=kind, clusterIP=made["spec"]["clusterIP"])
        assert until(lambda: rest.post("services", heir))["spec"]["ports"] == [port]


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(
            "ClusterIP",
            marks=[
                conformance("Service, ClusterIP type, session affinity to ClientIP"),
                conformance("Service, ClusterIP type, session affinity to None"),
            ],
        ),
        pytest.param(
            "NodePort",
            marks=[
                conformance("Service, NodePort type, session affinity to ClientIP"),
                conformance("Service, NodePort type, session affinity to None"),
            ],
        ),
    ],
)
@BY_ADDRESS_AND_NAME
def test_a_client_keeps_its_server_just_while_the_service_has_affinity(rest, client, kind, by):
    made = rest.post("services", service(name := unique("web"), type=kind, selector=WEB, sessionAffinity="ClientIP"))
    assert made["spec"]["sessionAffinityConfig"] == {"clientIP": {"timeoutSeconds": 10800}}

    for affinity, check in (
        ("ClientIP", sticks_to_one_server),
        ("None", reaches_every_server),
        ("ClientIP", sticks_to_one_server),
    ):
        changed = rest.patch(f"services/{name}", {"spec": {"sessionAffinity": affinity}})
        assert ("sessionAffinityConfig" in changed["spec"]) == (affinity == "ClientIP")
        for frontend in frontends(rest, made, by):
            check(client, frontend)


@conformance("Service, should serve endpoints on same port and different protocols.")
def test_one_port_number_carries_just_the_protocols_that_are_listed(rest, client):
    ports = {each: {"name": each.lower(), "port": 80, "targetPort": 8080, "protocol": each} for each in ("TCP", "UDP")}
    address = rest.post("services", service("both", *ports.values(), selector=WEB))["spec"]["clusterIP"]

    for listed in ["TCP", "UDP"], ["TCP"], ["UDP"]:
        rest.patch("services/both", {"spec": {"ports": [ports[each] for each in listed]}})
        until(lambda listed=listed: [each for each in ports if client.call(address, 80, each)] == listed)


@pytest.mark.parametrize(
    "second",
    [
        pytest.param("web-0", marks=conformance("EndpointSlice, single IP, multiple ports")),
        pytest.param("web-1", marks=conformance("EndpointSlice, multiple IPs, multiple ports")),
    ],
)
def test_each_port_may_have_a_hand_made_slice_of_its_own(rest, agents, client, second):
    made = rest.post(
        "services", service(name := unique("manual"), {"name": "a", "port": 80}, {"name": "b", "port": 81})
    )
    for port, server, number in ("a", "web-0", 8080), ("b", second, 8090):
        endpoint_slice = {
            "metadata": {"generateName": name, "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "endpoints": [{"addresses": [agents[server].address], "conditions": {"ready": True}}],
            "ports": [{"name": port, "port": number}],
        }
        rest.post("discovery.k8s.io/v1:endpointslices", endpoint_slice)

    until(lambda: client.call(made["spec"]["clusterIP"], 80) == ("web-0", 8080))
    until(lambda: client.call(made["spec"]["clusterIP"], 81) == (second, 8090))
    rest.get(f"endpoints/{name}", code=404)

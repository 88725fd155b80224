"""The names that a pod can resolve. The records are those of Kubernetes' DNS specification, version 1.1."""

import dns.message
import dns.rdatatype
import dns.reversename
import pytest

from tests.support.agents import agent, service, start_agents
from tests.support.conformance import conformance, needs
from tests.support.pods import Pods, job
from tests.support.waiting import until

WEB, HTTP = {"app": "web"}, {"name": "http", "port": 80}
SERVER = "10.96.0.10"


@pytest.fixture(scope="module")
def client(rest):
    """It is the one pod of the Services `headless` and `regular`."""
    rest.post("services", service("headless", HTTP, clusterIP="None", selector=WEB))
    rest.post("services", service("regular", HTTP, selector=WEB))
    return start_agents(rest, agent("client", labels=WEB, hostname="one", subdomain="headless"))["client"]


@pytest.fixture
def zone(rest):
    return f"{rest.namespace}.svc.cluster.local"


def expect(client, name, kind, *records):
    """Over UDP and over TCP."""

    def answers(protocol):
        query = dns.message.make_query(name, kind).to_wire(prepend_length=protocol == "TCP")
        reply = client.exchange(protocol, SERVER, 53, query)
        assert reply
        found = dns.message.from_wire(reply[2:] if protocol == "TCP" else reply).answer
        # An SRV record's priority and weight are the server's choice.
        return [f"{each.port} {each.target}" if kind == "SRV" else str(each) for group in found for each in group]

    def check():
        assert sorted(answers("UDP")) == sorted(answers("TCP")) == sorted(records)

    until(check)


def cluster_ip(rest, path):
    return rest.get(path)["spec"]["clusterIP"]


@conformance("DNS, cluster", which="DNS for the cluster")
@needs("cluster DNS")
def test_the_api_servers_name_resolves(rest, client):
    name, address = (
        "kubernetes.default.svc.cluster.local",
        cluster_ip(rest, "/api/v1/namespaces/default/services/kubernetes"),
    )

    expect(client, name, "A", address)
    assert client.resolve("kubernetes.default") == client.resolve("kubernetes.default.svc") == [name, [address]]


@conformance("DNS, cluster", which="/etc/hosts entries")
def test_a_pods_own_names_are_in_its_hosts_file(module_kubectl, rest, client):
    hosts = Pods(module_kubectl).sh("client", "cat /etc/hosts")
    address, full_name, short_name = hosts.splitlines()[-1].split()

    assert (address, short_name) == (client.address, "one")
    assert full_name.startswith(f"one.headless.{rest.namespace}.svc.")
    assert client.resolve("one") == client.resolve(full_name) == [full_name, [address]]


@conformance("DNS, services")
@needs("cluster DNS")
def test_services_have_address_port_and_reverse_records(rest, client, zone):
    address = cluster_ip(rest, "services/regular")

    expect(client, f"regular.{zone}", "A", address)
    expect(client, f"_http._tcp.regular.{zone}", "SRV", f"80 regular.{zone}.")
    expect(client, dns.reversename.from_address(address), "PTR", f"regular.{zone}.")
    expect(client, f"headless.{zone}", "A", client.address)
    expect(client, f"_http._tcp.headless.{zone}", "SRV", f"80 one.headless.{zone}.")
    dashed = f"{client.address.replace('.', '-')}.regular.{zone}."  # CoreDNS adds one for each other Service.
    expect(client, dns.reversename.from_address(client.address), "PTR", dashed, f"one.headless.{zone}.")


@conformance("DNS, PQDN for services")
@needs("cluster DNS")
def test_the_search_path_completes_partial_names(module_kubectl, rest, client, zone):
    settings = Pods(module_kubectl).sh("client", "cat /etc/resolv.conf").splitlines()
    assert {f"nameserver {SERVER}", "options ndots:5"} <= set(settings)
    assert settings[0].split()[:4] == ["search", zone, "svc.cluster.local", "cluster.local"]

    for name, address in ("regular", cluster_ip(rest, "services/regular")), ("headless", client.address):
        expect(client, f"{name}.{zone}", "A", address)
        for partial in name, f"{name}.{rest.namespace}", f"{name}.{rest.namespace}.svc":
            assert client.resolve(partial) == [f"{name}.{zone}", [address]]
    # A resolver tries each suffix in turn, so the wrong ones must give nothing.
    expect(client, f"_http._tcp.regular.{rest.namespace}.{zone}", "SRV")
    expect(client, f"_http._tcp.regular.{rest.namespace}.svc.svc.cluster.local", "SRV")
    expect(client, f"_http._tcp.regular.{zone}", "SRV", f"80 regular.{zone}.")
    expect(client, f"_http._tcp.headless.{zone}", "SRV", f"80 one.headless.{zone}.")


@conformance("DNS, resolve the hostname")
@conformance("DNS, resolve the subdomain")
@needs("cluster DNS")
def test_a_pod_of_a_headless_service_has_a_name_beneath_it(client, zone):
    expect(client, f"one.headless.{zone}", "A", client.address)
    expect(client, f"headless.{zone}", "A", client.address)

    assert client.resolve("one") == client.resolve("one.headless") == [f"one.headless.{zone}", [client.address]]


@conformance("DNS, for ExternalName Services")
@needs("cluster DNS")
def test_an_external_names_record_follows_its_service(rest, client, zone):
    rest.post("services", service("alias", type="ExternalName", externalName="a.example.com"))
    expect(client, f"alias.{zone}", "CNAME", "a.example.com.")

    rest.patch("services/alias", {"spec": {"externalName": "b.example.com"}})
    expect(client, f"alias.{zone}", "CNAME", "b.example.com.")

    changed = rest.patch("services/alias", {"spec": {"type": "ClusterIP"}})
    expect(client, f"alias.{zone}", "A", changed["spec"]["clusterIP"])


@conformance("DNS, custom dnsConfig")
def test_a_pod_without_a_dns_policy_has_just_its_own_settings(module_kubectl, rest):
    config = {"nameservers": ["192.0.2.53"], "searches": ["corp.example"], "options": [{"name": "ndots", "value": "2"}]}
    rest.post("pods", job("custom", "cat /etc/resolv.conf", spec={"dnsPolicy": "None", "dnsConfig": config}))

    assert Pods(module_kubectl).output("custom") == ["search corp.example", "nameserver 192.0.2.53", "options ndots:2"]

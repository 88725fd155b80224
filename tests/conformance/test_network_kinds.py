"""The API's operations on the kinds of the network."""

import random

from tests.support.agents import service
from tests.support.conformance import conformance
from tests.support.operations import PATCHED, UPDATED, holds, labelled, operations
from tests.support.rest import named

NETWORKING = "networking.k8s.io/v1"


def balancer(address):
    return {"loadBalancer": {"ingress": [{"ip": address}]}}


@conformance("Service, complete ServiceStatus lifecycle")
def test_a_services_status_is_read_patched_and_updated(rest):
    # Its class keeps the cluster's own load balancer from writing the status too.
    body = service("balanced", type="LoadBalancer", loadBalancerClass="example.com/other")
    with operations(rest, "v1", "services") as services, services.watch() as expect:
        services.create(body)
        expect("ADDED", "balanced")
        assert services.get("balanced", "status")["status"] == {"loadBalancer": {}}

        services.exercise_status("balanced", balancer("203.0.113.1"), UPDATED)
        expect("MODIFIED", "balanced", {"metadata": {"annotations": {"patched-status": "true"}}})
        expect("MODIFIED", "balanced", {"status": UPDATED})
        patched = services.patch("balanced", labelled(patched="yes"), how="strategic")
        assert holds(patched["status"], balancer("203.0.113.1") | UPDATED)
        expect("MODIFIED", "balanced", labelled(patched="yes"))

        services.delete("balanced")
        expect("DELETED", "balanced")


@conformance("Service, deletes a collection of services")
def test_deleting_services_by_label_spares_the_others_and_frees_their_addresses(rest):
    with operations(rest, "v1", "services") as services:
        made = [
            services.create(service(name) | named(name, {"keep": keep}))
            for name, keep in zip("abc", ("no", "no", "yes"), strict=True)
        ]
        assert list(services.list()) == ["a", "b", "c"]

        rest.delete("services", labelSelector="keep=no")

        assert list(services.list()) == ["c"]
        services.create(service("heir", clusterIP=made[0]["spec"]["clusterIP"]))


@conformance("Endpoint resource lifecycle")
def test_endpoints_support_every_operation(rest):
    def subsets(address, port):
        return {"subsets": [{"addresses": [{"ip": address}], "ports": [{"name": "http", "port": port}]}]}

    with operations(rest, "v1", "endpoints") as endpoints:
        endpoints.exercise(*[subsets("192.0.2.1", 80)] * 2, patch=subsets("192.0.2.2", 8080), how="strategic")


@conformance("EndpointSlice API", which="API operations")
# These also demand the kind's discovery.
@conformance("EndpointSlice API", which="for Pods matching a Service")
@conformance("EndpointSlice API", which="create and delete Endpoints and EndpointSlices")
@conformance("EndpointSlice API", which="pointing to API Server")
@conformance("EndpointSlice Mirroring")
def test_endpoint_slices_support_every_operation(rest):
    body = {"addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}], "ports": [{"name": "a", "port": 80}]}
    with operations(rest, "discovery.k8s.io/v1", "endpointslices") as slices:
        slices.exercise(body, body, body, update={"endpoints": [{"addresses": ["192.0.2.2"]}]})


@conformance("Ingress API")
def test_ingresses_support_every_operation(rest):
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "web", "port": {"number": 80}}}}
    body = {"spec": {"ingressClassName": "other", "rules": [{"host": "a.example.com", "http": {"paths": [path]}}]}}
    with operations(rest, NETWORKING, "ingresses") as ingresses:
        ingresses.exercise(body, body, body, status=balancer("203.0.113.1"), updated_status=balancer("203.0.113.2"))


@conformance("IngressClass API")
def test_ingress_classes_support_every_operation(rest):
    with operations(rest, NETWORKING, "ingressclasses") as classes:
        classes.exercise(*[{"spec": {"controller": "example.com/other"}}] * 3)


@conformance("IPAddress API")
def test_ip_addresses_support_every_operation(rest):
    parent = {"group": "example.com", "resource": "gateways", "namespace": rest.namespace, "name": "a"}
    names = f"192.0.2.{random.randrange(1, 255)}", f"2001:db8::{random.randrange(1, 65536):x}"
    with operations(rest, NETWORKING, "ipaddresses") as addresses:
        addresses.exercise(*(named(name, spec={"parentRef": parent}) for name in names))


@conformance("ServiceCIDR API")
def test_service_ranges_support_every_operation(rest):
    """IPv6 ranges, from which no Service of another test can take an address."""
    bodies = [{"spec": {"cidrs": [f"2001:db8:{random.randrange(1, 65536):x}::/112"]}} for _ in range(2)]
    with operations(rest, NETWORKING, "servicecidrs") as ranges:
        default = ranges.get("kubernetes", "status")
        assert holds(default["status"], {"conditions": [{"type": "Ready", "status": "True"}]})
        ranges.exercise(*bodies, status=PATCHED, updated_status=UPDATED)

"""What a cluster says about itself: its version, its groups and resources, and the APIs that others serve for it."""

import pytest

from minikube.client.wire import DISCOVERY
from tests.support.aggregated import AggregatedServer
from tests.support.conformance import conformance, needs
from tests.support.definitions import served
from tests.support.operations import holds, labelled, operations
from tests.support.rest import names
from tests.support.waiting import until

BUILT_IN = {
    "v1": "namespaces",
    "admissionregistration.k8s.io/v1": "validatingwebhookconfigurations",
    "apiextensions.k8s.io/v1": "customresourcedefinitions",
    "apiregistration.k8s.io/v1": "apiservices",
    "apps/v1": "deployments",
    "authentication.k8s.io/v1": "tokenreviews",
    "authorization.k8s.io/v1": "selfsubjectaccessreviews",
    "autoscaling/v1": "horizontalpodautoscalers",
    "autoscaling/v2": "horizontalpodautoscalers",
    "batch/v1": "jobs",
    "certificates.k8s.io/v1": "certificatesigningrequests",
    "coordination.k8s.io/v1": "leases",
    "discovery.k8s.io/v1": "endpointslices",
    "events.k8s.io/v1": "events",
    "flowcontrol.apiserver.k8s.io/v1": "flowschemas",
    "networking.k8s.io/v1": "ingresses",
    "node.k8s.io/v1": "runtimeclasses",
    "policy/v1": "poddisruptionbudgets",
    "rbac.authorization.k8s.io/v1": "roles",
    "resource.k8s.io/v1": "resourceclaims",
    "scheduling.k8s.io/v1": "priorityclasses",
    "storage.k8s.io/v1": "csinodes",
}


def aggregated_discovery(rest):
    found = set()
    for root in ("/api", "/apis"):
        reply = rest.send("GET", root, headers={"Accept": DISCOVERY})
        assert "as=APIGroupDiscoveryList" in reply.headers["content-type"]
        assert reply.json()["apiVersion"] == "apidiscovery.k8s.io/v2"
        for group in reply.json()["items"]:
            for version in group["versions"]:
                name = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                found |= {(name, each["resource"]) for each in version.get("resources", ())}
    return found


def client_discovery(kubectl):
    """client-go's, by way of kubectl. It fails while any APIService is down, but still lists the rest."""
    return set(kubectl("api-resources", "-o", "name", check=False).stdout.split())


@conformance("Confirm a server version")
def test_the_version_is_two_plain_numbers(rest):
    version = rest.get("/version")

    assert (version["major"], version["minor"]) == ("1", "34")
    assert version["gitVersion"].startswith("v1.34.")


@needs("several nodes")
@conformance("Conformance tests minimum number of nodes.")
def test_two_nodes_or_more_take_any_pod(rest):
    def takes_pods(node):
        is_ready = holds(node["status"], {"conditions": [{"type": "Ready", "status": "True"}]})
        return is_ready and not node["spec"].get("taints") and not node["spec"].get("unschedulable")

    until(lambda: sum(map(takes_pods, rest.get("/api/v1/nodes")["items"])) >= 2)


@conformance("Discovery, confirm the groupVerion and a resourcefrom each apiGroup")
def test_each_built_in_version_lists_its_resources(rest):
    for version, resource in BUILT_IN.items():
        listing = rest.get("/api/v1" if version == "v1" else f"/apis/{version}")

        assert holds(listing, {"groupVersion": version, "resources": [{"name": resource}]})


@conformance("Discovery, confirm the PreferredVersion for each api group")
def test_each_group_prefers_one_of_its_versions(rest):
    groups = [each for each in rest.get("/apis/")["groups"] if not each["name"].endswith("example.com")]

    assert {each["name"] for each in groups} >= {version.partition("/")[0] for version in BUILT_IN} - {"v1"}
    for listed in groups:
        if listed["name"] in {version.partition("/")[0] for version in BUILT_IN} | {"metrics.k8s.io"}:
            group = rest.get(f"/apis/{listed['name']}/")
            assert group["preferredVersion"] == listed["preferredVersion"]
        assert listed["preferredVersion"] in listed["versions"]


@conformance("Aggregated Discovery Endpoint Accept Headers")
@conformance("Aggregated Discovery Interface")
def test_aggregated_discovery_has_the_built_in_resources(rest, uncached_kubectl):
    assert aggregated_discovery(rest) >= BUILT_IN.items()
    qualified = {f"{resource}.{version.rpartition('/')[0]}".rstrip(".") for version, resource in BUILT_IN.items()}
    assert client_discovery(uncached_kubectl) >= qualified


@conformance("Aggregated Discovery Endpoint Accept Headers CRDs")
@conformance("Aggregated Discovery Interface CRDs")
def test_aggregated_discovery_follows_a_definition(rest, uncached_kubectl):
    with served(rest, {}) as things:
        entry = f"{things.group}/v1", "things"
        until(lambda: entry in aggregated_discovery(rest))
        assert f"things.{things.group}" in client_discovery(uncached_kubectl)

    until(lambda: entry not in aggregated_discovery(rest))


@conformance("API metadata HTTP return")
def test_a_review_cannot_be_had_as_a_table(rest):
    review = {"spec": {"nonResourceAttributes": {"path": "/", "verb": "get"}}}
    table = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}

    refusal = rest.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review, 406, headers=table)

    assert refusal["reason"] == "NotAcceptable"


@conformance("aggregator-supports-the-sample-apiserver")
@pytest.mark.parametrize("checks_caller", [False, pytest.param(True, marks=needs("a front proxy's certificate"))])
def test_an_aggregated_server_is_registered_used_and_removed(rest, kubectl, uncached_kubectl, checks_caller):
    trust = until(lambda: rest.get("/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"))
    rest.get(
        "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/roles/extension-apiserver-authentication-reader"
    )
    rest.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/system:auth-delegator")
    client_ca = trust["data"]["requestheader-client-ca-file"] if checks_caller else None
    with (
        AggregatedServer(kubectl.namespace, client_ca).running() as server,
        operations(rest, "apiregistration.k8s.io/v1", "apiservices") as api_services,
    ):
        kubectl.apply(server.service())
        name = api_services.create(server.api_service())["metadata"]["name"]
        passed = {"type": "Available", "status": "True", "message": "all checks passed"}
        until(lambda: holds(api_services.get(name, "status"), {"status": {"conditions": [passed]}}))

        gadgets = f"/apis/{server.api_version}/namespaces/{kubectl.namespace}/gadgets"
        until(lambda: rest.post(gadgets, server.gadget("a")))
        assert names(rest.get(gadgets)) == ["a"]
        until(lambda: names(uncached_kubectl.within(kubectl.namespace).get("gadgets")) == ["a"])
        rest.delete(f"{gadgets}/a")
        assert names(rest.get(gadgets)) == []

        api_services.patch(name, {"spec": {"versionPriority": 400}})
        api_services.update(name, labelled(updated="yes"))
        assert list(api_services.list()) == [name]
        updated, patched = (
            {"conditions": [passed, {"type": type_, "status": "True"}]} for type_ in ("Updated", "Patched")
        )
        api_services.exercise_status(name, patched, updated)
        api_services.delete_collection()
        until(lambda: rest.send("GET", gadgets).status_code == 404)

"""What a ResourceQuota counts, and its own life."""

from dataclasses import replace

import pytest

from tests.support.conformance import conformance, slow
from tests.support.operations import holds, operations
from tests.support.pods import container, pod
from tests.support.rest import named
from tests.support.waiting import until
from tests.support.workloads import template, workload

NOBODY = {"schedulerName": "nobody"}
AMOUNTS = {"cpu": "500m", "memory": "200Mi"}
HARD = {"hard": {"cpu": "1", "memory": "500Mi"}}
DOUBLED = {"hard": {"cpu": "2", "memory": "1000Mi"}}


@pytest.fixture
def own(rest, namespace):
    """In a namespace for this test alone."""
    own = replace(rest, namespace=namespace)
    until(lambda: own.get("configmaps/kube-root-ca.crt"))
    return own


@pytest.fixture
def quotas(rest):
    with operations(rest, "v1", "resourcequotas") as steps:
        yield steps


def uses(own, used, name="quota"):
    def check():
        assert own.get(f"resourcequotas/{name}")["status"]["used"] == used

    until(check)


def limit(own, hard, name="quota", **spec):
    own.post("resourcequotas", named(name, spec={"hard": hard, **spec}))
    until(lambda: own.get(f"resourcequotas/{name}")["status"]["hard"] == hard)


def waiting_pod(name, resources, **spec):
    return pod(name, container(resources=resources), **NOBODY, **spec)


@conformance("ResourceQuota, object count quota, resourcequotas")
def test_a_new_quota_counts_what_is_there_and_itself(own):
    counted = ["pods", "services", "services.nodeports", "services.loadbalancers", "replicationcontrollers", "secrets"]
    summed = ["cpu", "memory", "ephemeral-storage", "requests.storage", "requests.example.com/dongle"]
    others = ["persistentvolumeclaims", "gold.storageclass.storage.k8s.io/requests.storage", "count/replicasets.apps"]
    used = dict.fromkeys(counted + summed + others, "0") | {"resourcequotas": "1", "configmaps": "1"}

    limit(own, dict.fromkeys(used, "5"))

    uses(own, used)


@pytest.mark.parametrize(
    ("counted", "path", "body", "before"),
    [
        pytest.param(
            "configmaps", "configmaps", named("a"), 1, marks=conformance("ResourceQuota, object count quota, configmap")
        ),
        pytest.param(
            "secrets", "secrets", named("a"), 0, marks=conformance("ResourceQuota, object count quota, secret")
        ),
        pytest.param(
            "replicationcontrollers",
            "replicationcontrollers",
            named("a", spec={"replicas": 0, "template": template()}),
            0,
            marks=conformance("ResourceQuota, object count quota, replicationController"),
        ),
        pytest.param(
            "count/replicasets.apps",
            "apps/v1:replicasets",
            workload("ReplicaSet", "a", replicas=0),
            0,
            marks=conformance("ResourceQuota, object count quota, replicaSet"),
        ),
    ],
    ids=["configmap", "secret", "replicationcontroller", "replicaset"],
)
def test_an_object_is_counted_for_as_long_as_it_exists(own, counted, path, body, before):
    limit(own, {counted: "5"})
    uses(own, {counted: str(before)})

    own.post(path, body)
    uses(own, {counted: str(before + 1)})
    own.delete(f"{path}/a", {"propagationPolicy": "Background"})
    uses(own, {counted: str(before)})


@conformance("ResourceQuota, object count quota, service")
def test_services_and_their_node_ports_are_counted(own):
    def service(name, type_):
        return named(name, spec={"type": type_, "ports": [{"port": 80}]})

    hard = {"services": "10", "services.nodeports": "1", "services.loadbalancers": "1"}
    limit(own, hard)

    own.post("services", service("a", "ClusterIP"))
    own.post("services", service("b", "NodePort"))
    refusal = own.post("services", service("c", "LoadBalancer"), 403)

    assert "exceeded quota: quota, requested: services.nodeports=1, used: services.nodeports=1" in refusal["message"]
    uses(own, {"services": "2", "services.nodeports": "1", "services.loadbalancers": "0"})
    for name in "ab":
        own.delete(f"services/{name}")
    uses(own, dict.fromkeys(hard, "0"))


@conformance("ResourceQuota, object count quota, pod")
def test_a_pods_requests_are_counted_and_cannot_grow_by_an_update(own):
    amounts, dongles = AMOUNTS | {"ephemeral-storage": "30Gi"}, {"example.com/dongle": "2"}
    used = amounts | {"pods": "1", "requests.example.com/dongle": "2"}
    limit(own, HARD["hard"] | {"ephemeral-storage": "50Gi", "pods": "5", "requests.example.com/dongle": "3"})

    made = own.post("pods", waiting_pod("a", {"requests": amounts | dongles, "limits": dongles}))

    uses(own, used)
    small = {"cpu": "1m", "memory": "1Mi"}
    for resources in ({"requests": small | {"cpu": "600m"}}, {"requests": small | dongles, "limits": dongles}):
        assert "exceeded quota" in own.post("pods", waiting_pod("b", resources), 403)["message"]
    made["spec"]["containers"][0]["resources"]["requests"] |= small
    own.put("pods/a", made, 422)
    uses(own, used)
    own.delete("pods/a")
    uses(own, dict.fromkeys(used, "0"))


def assert_only_counted_in(own, scope, other, body, used):
    own.post("pods", body)
    uses(own, used, scope.lower())
    uses(own, dict.fromkeys(used, "0"), other.lower())
    own.delete("pods/a")
    uses(own, dict.fromkeys(used, "0"), scope.lower())


@conformance("ResourceQuota, quota scope, BestEffort and NotBestEffort scope")
def test_a_pod_counts_in_the_scope_of_its_quality_of_service(own):
    for scope in ("BestEffort", "NotBestEffort"):
        limit(own, {"pods": "5"}, scope.lower(), scopes=[scope])

    assert_only_counted_in(own, "BestEffort", "NotBestEffort", waiting_pod("a", {}), {"pods": "1"})
    assert_only_counted_in(own, "NotBestEffort", "BestEffort", waiting_pod("a", {"limits": AMOUNTS}), {"pods": "1"})


@conformance("ResourceQuota, quota scope, Terminating and NotTerminating scope")
def test_a_pod_counts_as_terminating_if_it_has_a_deadline(own):
    resources = {"requests": AMOUNTS, "limits": DOUBLED["hard"]}
    used = {"pods": "1"} | {f"{side}.{name}": each[name] for side, each in resources.items() for name in each}
    for scope in ("Terminating", "NotTerminating"):
        limit(own, used, scope.lower(), scopes=[scope])

    assert_only_counted_in(own, "NotTerminating", "Terminating", waiting_pod("a", resources), used)
    with_deadline = waiting_pod("a", resources, activeDeadlineSeconds=3600)
    assert_only_counted_in(own, "Terminating", "NotTerminating", with_deadline, used)


@conformance("ResourceQuota, update and delete")
@conformance("ResourceQuota, manage lifecycle of a ResourceQuota")
def test_quotas_support_every_operation(quotas):
    quotas.exercise(
        {"spec": HARD}, {"spec": HARD}, patch={"spec": {"hard": {"memory": "750Mi"}}}, update={"spec": DOUBLED}
    )


def write_statuses(quotas):
    """Leaves a status that disagrees with the spec."""
    name = quotas.create({"spec": HARD})["metadata"]["name"]
    quotas.update(name, {"status": HARD}, "status")
    quotas.patch(name, {"spec": DOUBLED}, how="strategic")
    quotas.patch(name, {"status": DOUBLED}, "status", how="strategic")
    until(lambda: holds(quotas.get(name, "status"), {"status": DOUBLED}))
    patched = quotas.rest.patch(quotas.path(name, "status"), {"spec": HARD, "status": HARD})
    assert (patched["spec"], patched["status"]["hard"]) == (DOUBLED, HARD["hard"])
    return name


@conformance("ResourceQuota, apply changes to a ResourceQuota status")
def test_writing_a_quotas_status_leaves_its_spec(quotas):
    assert quotas.get(write_statuses(quotas))["spec"] == DOUBLED


@slow
@pytest.mark.timeout(480)
@conformance("ResourceQuota, apply changes to a ResourceQuota status")
def test_a_wrong_status_is_put_right(quotas):
    name = write_statuses(quotas)

    until(lambda: holds(quotas.get(name), {"status": DOUBLED}), within=400)  # Kubernetes looks every five minutes.

"""A pod as an object of the API, while a kubelet runs it; and the RuntimeClass that it may name."""

import ipaddress

import pytest

from tests.support.conformance import conformance
from tests.support.operations import labelled, operations, unique
from tests.support.pods import Pods, command, conditions, container, job, pod
from tests.support.rest import named
from tests.support.waiting import until

READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return Pods(module_kubectl)


@pytest.fixture
def api(rest):
    with operations(rest, "v1", "pods") as api:
        yield api


def start(api, name, **spec):
    with api.watch() as expect:
        api.create(pod(name, **spec))
        return expect("MODIFIED", name, READY)


@conformance("Pods, lifecycle")
def test_a_watch_follows_a_pod_from_creation_to_graceful_deletion(api, rest):
    probe = {**command("test -e /trapped"), "periodSeconds": 1, "timeoutSeconds": 30}
    obedient = container("trap 'exit 0' TERM; touch /trapped; sleep 3600 & wait", readinessProbe=probe)

    with api.watch() as expect:
        api.create(pod("watched", obedient))
        assert list(api.list()) == ["watched"]
        assert expect("ADDED", "watched")["status"]["phase"] == "Pending"
        expect("MODIFIED", "watched", READY)

        rest.delete("pods/watched", {"gracePeriodSeconds": 30})

        expect("MODIFIED", "watched", {"metadata": {"deletionGracePeriodSeconds": 30}, **READY})
        last = expect("DELETED", "watched")
    assert last["metadata"]["deletionTimestamp"] and last["spec"]["terminationGracePeriodSeconds"] == 1
    assert last["metadata"]["deletionGracePeriodSeconds"] == 0
    assert last["status"]["phase"] == "Succeeded"
    assert api.list() == {}


@conformance("Pods, assigned hostip")
def test_a_pod_has_its_nodes_address(api, rest):
    placed = start(api, "placed")

    addresses = rest.get(f"/api/v1/nodes/{placed['spec']['nodeName']}")["status"]["addresses"]
    assert {"type": "InternalIP", "address": str(ipaddress.ip_address(placed["status"]["hostIP"]))} in addresses


@conformance("Pods, update")
def test_a_relabelled_pod_is_found_by_its_new_label_only(api):
    start(api, "relabelled", metadata={"labels": {"age": "old"}})
    assert list(api.list(labelSelector="age=old")) == ["relabelled"]

    api.update("relabelled", labelled(age="new"))

    assert (list(api.list(labelSelector="age=old")), list(api.list(labelSelector="age=new"))) == ([], ["relabelled"])


@conformance("Pods, ActiveDeadlineSeconds")
def test_a_deadline_given_to_a_running_pod_ends_it(api, pods):
    start(api, "overdue")
    assert list(api.list()) == ["overdue"]

    api.update("overdue", {"spec": {"activeDeadlineSeconds": 2}})

    assert pods.phase("overdue", "Failed")["reason"] == "DeadlineExceeded"
    assert pods.ended("overdue")


@conformance("Pods, patching status")
def test_a_patch_of_the_status_sets_its_fields_and_annotations(api):
    start(api, "explained")
    changes = {"metadata": {"annotations": {"patched": "yes"}}, "status": {"reason": "Test", "message": "by a test"}}

    patched = api.patch("explained", changes, "status", how="strategic")

    assert patched["status"]["phase"] == "Running"
    assert api.get("explained")["metadata"]["annotations"]["patched"] == "yes"


@conformance("Pods, completes the lifecycle of a Pod and the PodStatus")
def test_a_pod_takes_a_new_image_and_its_kubelet_corrects_a_false_status(api, pods):
    start(api, "changed")
    image = {"spec": {"containers": [{"name": "main", "image": "busybox:latest"}]}}

    with api.watch() as expect:
        api.patch("changed", labelled(patched="yes") | image, how="strategic")
        expect("MODIFIED", "changed", labelled(patched="yes") | image)
        expect("MODIFIED", "changed", {"status": {"containerStatuses": [{"restartCount": 1, "ready": True}]}})

        current = conditions(api.get("changed", "status")["status"])
        for name in ("Ready", "ContainersReady"):
            current[name] = {"type": name, "status": "False"}
        api.update("changed", {"status": {"conditions": list(current.values())}}, "status")
        assert pods.ready("changed")

        api.delete_collection(gracePeriodSeconds=1)
        expect("DELETED", "changed")


@conformance("Pods, delete a collection")
def test_deleting_a_collection_removes_the_running_pods_that_match(api, rest):
    for name in ("one", "two", "three"):
        start(api, name)
    rest.post("pods", pod("bystander"))
    assert api.list().keys() == {"one", "two", "three"}

    api.delete_collection(gracePeriodSeconds=1)

    assert "deletionTimestamp" not in api.get("bystander")["metadata"]


@conformance("Kubelet, failed pod, terminated reason")
@conformance("Kubelet, failed pod, delete")
def test_a_failed_pod_says_why_and_can_be_deleted(api, pods):
    api.create(job("failed", "false"))

    (main,) = pods.phase("failed", "Failed")["containerStatuses"]

    assert (main["state"]["terminated"]["reason"], main["state"]["terminated"]["exitCode"]) == ("Error", 1)
    api.delete("failed")


@pytest.fixture
def classes(rest):
    with operations(rest, "node.k8s.io/v1", "runtimeclasses") as classes:
        yield classes


@conformance("RuntimeClass API")
def test_runtime_classes_support_every_operation(classes):
    classes.exercise(*({"handler": "runc"} for _ in range(3)))


def assert_refused(rest, name):
    """Kubernetes' admission reads a cache, which a dry run can wait for."""
    asking = pod("classless", runtimeClassName=name)
    until(lambda: rest.post("pods", asking, 403, dryRun="All"))

    refusal = rest.post("pods", asking, 403)
    assert refusal["message"] == f'pods "classless" is forbidden: pod rejected: RuntimeClass "{name}" not found'


@conformance("Pod with the non-existing RuntimeClass is rejected.")
def test_a_pod_cannot_name_an_unknown_class(rest):
    assert_refused(rest, unique("unknown"))


@conformance("Pod with the deleted RuntimeClass is rejected.")
def test_a_pod_cannot_name_a_deleted_class(rest, classes):
    name = classes.create({"handler": "runc"})["metadata"]["name"]
    rest.post("pods", pod("classless", runtimeClassName=name), dryRun="All")

    classes.delete(name)

    assert_refused(rest, name)


@pytest.mark.parametrize(
    "overhead",
    [
        pytest.param(None, marks=conformance("Can schedule a pod requesting existing RuntimeClass.")),
        pytest.param(
            {"cpu": "10m", "memory": "1Mi"}, marks=conformance("RuntimeClass Overhead field must be respected.")
        ),
    ],
)
def test_a_pod_is_scheduled_with_the_overhead_of_its_class(api, classes, overhead):
    name = unique("class")
    classes.create(named(name, handler="not-installed", **({"overhead": {"podFixed": overhead}} if overhead else {})))

    api.create(pod(name, runtimeClassName=name))

    until(lambda: api.get(name)["spec"]["nodeName"])
    spec = api.get(name)["spec"]
    assert (spec["runtimeClassName"], spec.get("overhead")) == (name, overhead)

"""StatefulSets: the order of scaling and of updates, partitions, and the return of a failed pod."""

from itertools import pairwise

from minikube.api.meta import is_deleting, labels_of
from minikube.api.pods import is_ready, phase
from tests.support.apps_api import idle, node_names, replicated
from tests.support.conformance import conformance
from tests.support.pods import command, container, pod
from tests.support.waiting import until
from tests.support.workloads import version_of

PROBE = {
    "readinessProbe": command("test ! -e /ill") | {"periodSeconds": 1, "timeoutSeconds": 30, "failureThreshold": 1}
}


def stateful_set(replicas, **spec):
    return replicated("StatefulSet", **{"replicas": replicas, "template": idle(main=PROBE)} | spec)


def set_health(apps, kubectl, name, healthy):
    kubectl("exec", name, "--", "rm" if healthy else "touch", "/ill")
    until(lambda: is_ready(apps.pod(name)) == healthy)


def all_ready(*versions):
    """For a history: the state in which the pods, by ordinal, are ready at these versions."""

    def reached(pods):
        found = (is_ready(pod) and not is_deleting(pod) and version_of(pod) for _, pod in sorted(pods.items()))
        return tuple(found) == versions

    return reached


def steps(states):
    """Each creation and each start of a deletion: the verb, the pod's name, and the other pods at that moment."""
    for before, after in pairwise(states):
        for name, each in after.items():
            others = {other: pod for other, pod in after.items() if other != name}
            if name not in before:
                yield "create", name, others
            elif is_deleting(each) and not is_deleting(before[name]):
                yield "delete", name, others


def one_at_a_time(states):
    """The steps, each of which must have found all other pods ready."""
    for _, _, others in steps(states):
        assert all(is_ready(pod) and not is_deleting(pod) for pod in others.values())
    return [f"{verb} {name}" for verb, name, _ in steps(states)]


def revisions_of(apps):
    return [labels_of(pod)["controller-revision-hash"] for pod in apps.pods().values()]


@conformance("StatefulSet, Scaling")
def test_scaling_goes_by_ordinal_and_waits_for_a_pod_that_is_not_ready(apps, kubectl):
    web = apps.create(stateful_set(1))
    apps.ready(1)

    with apps.history() as up_to:
        scale_while_unready(apps, kubectl, web, 1, 3)
        kubectl("exec", "web-0", "--", "rm", "/ill")
        assert one_at_a_time(up_to(all_ready("1", "1", "1"))) == ["create web-1", "create web-2"]

        scale_while_unready(apps, kubectl, web, 3, 1)
        kubectl("exec", "web-0", "--", "rm", "/ill")
        states = up_to(all_ready("1"))
        apps.change(web, replicas=0)
        states += up_to(all_ready())

    assert one_at_a_time(states) == ["delete web-2", "delete web-1", "delete web-0"]
    apps.reports(web, replicas=0)


def scale_while_unready(apps, kubectl, web, before, after):
    set_health(apps, kubectl, "web-0", False)
    apps.reports(web, readyReplicas=before - 1)
    apps.change(web, replicas=after)
    apps.reports(web, replicas=before)
    assert [is_deleting(pod) for pod in apps.pods().values()] == [False] * before


@conformance("StatefulSet, Burst Scaling")
def test_parallel_scaling_does_not_wait_for_a_pod_that_is_not_ready(apps, kubectl):
    web = apps.create(stateful_set(1, podManagementPolicy="Parallel"))
    apps.ready(1)
    set_health(apps, kubectl, "web-0", False)

    apps.change(web, replicas=3)
    apps.reports(web, replicas=3, readyReplicas=2)

    set_health(apps, kubectl, "web-1", False)
    apps.change(web, replicas=0)
    apps.reports(web, replicas=0)
    assert not apps.pods()


@conformance("StatefulSet, Rolling Update")
def test_an_update_and_its_rollback_replace_one_pod_at_a_time_from_the_last(apps, kubectl):
    def roll_to(version):
        before = apps.reports(web, readyReplicas=3)["currentRevision"]
        set_health(apps, kubectl, "web-1", False)
        apps.reports(web, readyReplicas=2)
        with apps.history() as up_to:
            apps.change(web, template=idle(version, main=PROBE))
            after = apps.reports(web, currentRevision=before, currentReplicas=3, updatedReplicas=0)["updateRevision"]
            assert after != before
            kubectl("exec", "web-1", "--", "rm", "/ill")
            states = up_to(all_ready(*[version] * 3))
        assert one_at_a_time(states) == [f"{verb} web-{n}" for n in (2, 1, 0) for verb in ("delete", "create")]
        apps.reports(web, currentRevision=after, updateRevision=after, currentReplicas=3, updatedReplicas=3)
        assert revisions_of(apps) == [after] * 3
        return after

    web = apps.create(stateful_set(3))
    first = apps.reports(web, readyReplicas=3)["updateRevision"]
    assert revisions_of(apps) == [first] * 3

    second = roll_to("2")

    assert roll_to("1") == first
    numbers = {name: each["revision"] for name, each in apps.all("apps/v1:controllerrevisions").items()}
    assert numbers == {second: 2, first: 3}


@conformance("StatefulSet, Rolling Update with Partition")
def test_a_partition_holds_back_lower_ordinals_even_when_their_pods_are_deleted(apps):
    def partition(at):
        return {"type": "RollingUpdate", "rollingUpdate": {"partition": at}}

    web = apps.create(replicated("StatefulSet", replicas=3, updateStrategy=partition(3)))
    old = apps.reports(web, readyReplicas=3)["currentRevision"]

    apps.change(web, template=idle("2"))
    new = apps.reports(web, currentRevision=old, currentReplicas=3, updatedReplicas=0)["updateRevision"]
    assert revisions_of(apps) == [old] * 3

    with apps.history() as up_to:
        apps.change(web, updateStrategy=partition(2))
        assert one_at_a_time(up_to(all_ready("1", "1", "2"))) == ["delete web-2", "create web-2"]

        for name in ("web-0", "web-2"):
            apps.rest.delete(f"pods/{name}")
        up_to(lambda pods: "web-2" not in pods)
        up_to(all_ready("1", "1", "2"))
        assert revisions_of(apps) == [old, old, new]

        apps.change(web, updateStrategy=partition(1))
        up_to(all_ready("1", "2", "2"))
        apps.reports(web, currentRevision=old, currentReplicas=1, updatedReplicas=2)
        apps.change(web, updateStrategy=partition(0))
        up_to(all_ready("2", "2", "2"))
    apps.reports(web, currentRevision=new, updateRevision=new)


@conformance("StatefulSet, Recreate Failed Pod")
def test_a_pod_that_its_node_rejects_is_made_again_until_it_runs(apps):
    port, node = {"ports": [{"containerPort": 80, "hostPort": 21117}]}, node_names(apps.rest)[0]
    apps.create(pod("in-the-way", container(**port), nodeName=node))
    apps.ready(1)

    with apps.history() as up_to:
        apps.create(stateful_set(1, template=idle(main=port, nodeName=node)))
        rejected = up_to(lambda pods: "web-0" in pods and phase(pods["web-0"]) == "Failed")[-1]["web-0"]
        up_to(lambda pods: "web-0" not in pods)
    apps.rest.delete("pods/in-the-way")

    assert rejected["status"]["reason"] == "NodePorts"
    assert apps.ready(1)["web-0"]["metadata"]["uid"] != rejected["metadata"]["uid"]
    assert apps.events("web", "SuccessfulDelete")[0].endswith("delete Pod web-0 in StatefulSet web successful")

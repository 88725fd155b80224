"""DaemonSets: one pod on each node, through deletions, failures, updates and rollbacks."""

import pytest

from minikube.api.meta import is_deleting, labels_of
from minikube.api.pods import is_ready
from tests.support.apps_api import broken, idle, node_names, replicated, uids
from tests.support.conformance import conformance
from tests.support.waiting import until
from tests.support.workloads import version_of


@pytest.fixture(scope="module")
def nodes(rest):
    return node_names(rest)


@pytest.fixture
def web(apps, nodes):
    web = apps.create(replicated("DaemonSet"))
    on_every_node(apps, web, nodes)
    return web


def on_every_node(apps, web, nodes, check=lambda pod: True):
    pods = apps.ready(len(nodes), check)
    assert sorted(pod["spec"]["nodeName"] for pod in pods.values()) == nodes
    counts = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled", "numberReady")
    apps.reports(web, **dict.fromkeys(counts, len(nodes)), numberMisscheduled=0)
    return pods


def revision_numbers(apps):
    revisions = apps.all("apps/v1:controllerrevisions").values()
    return {labels_of(each)["controller-revision-hash"]: each["revision"] for each in revisions}


@conformance("DaemonSet-Creation")
def test_a_deleted_daemon_pod_is_replaced(apps, web, nodes):
    name = min(apps.pods())

    apps.rest.delete(f"pods/{name}")

    assert name not in on_every_node(apps, web, nodes)


@conformance("DaemonSet-FailedPodCreation")
def test_a_daemon_pod_marked_as_failed_is_replaced(apps, web, nodes):
    name = min(apps.pods())

    apps.rest.patch(f"pods/{name}/status", {"status": {"phase": "Failed"}})

    on_every_node(apps, web, nodes, lambda pod: pod["metadata"]["name"] != name)
    assert f"/{name} on node " in apps.events("web", "FailedDaemonPod")[0]


@conformance("DaemonSet-RollingUpdate")
def test_an_update_replaces_the_pod_of_one_node_at_a_time(apps, web, nodes):
    def serving(pods):
        return [version_of(pod) for pod in pods.values() if is_ready(pod) and not is_deleting(pod)]

    [old] = revision_numbers(apps)

    with apps.history() as up_to:
        apps.change(web, template=idle("2"))
        states = up_to(lambda pods: serving(pods) == ["2"] * len(nodes))

    assert min(len(serving(pods)) for pods in states) == len(nodes) - 1
    [new] = {labels_of(pod)["controller-revision-hash"] for pod in on_every_node(apps, web, nodes).values()}
    assert revision_numbers(apps) == {old: 1, new: 2}


@conformance("DaemonSet-Rollback")
def test_a_rollback_replaces_only_the_pod_that_was_updated(apps, web, nodes):
    [first], before = revision_numbers(apps), uids(apps.pods())
    apps.change(web, template=broken("2"))
    until(lambda: sorted(map(version_of, apps.pods().values())) == ["1"] * (len(nodes) - 1) + ["2"])

    apps.change(web, template=idle("1"))

    after = uids(on_every_node(apps, web, nodes, lambda pod: version_of(pod) == "1"))
    assert len(before & after) == len(nodes) - 1
    assert revision_numbers(apps)[first] == 3

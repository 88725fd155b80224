"""taint, cordon and drain, on a cluster of their own whose nodes run nothing."""

import pytest

from minikube.cli.kube.writing import ObjectWriter
from tests.support.commands import Mkube, by_kubectl
from tests.support.waiting import until

BUDGET = """
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
"""
BARE_POD = """
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec: {nodeName: %s, containers: [{name: main, image: host}]}
"""


@pytest.fixture(scope="module")
def own(new_module_cluster):
    return new_module_cluster("--control-plane-only", "--fake-nodes", "2", "--ephemeral")


@pytest.fixture
def mkube(own):
    return Mkube(own.env)


def test_taint_and_cordon_say_and_do_what_kubectl_does(mkube, own):
    ours, theirs = mkube.ok("get nodes -o jsonpath={.items[*].metadata.name}").split()
    for line in (
        "taint node {} a=1:NoSchedule b:PreferNoSchedule",
        "taint node {} a=2:NoSchedule",
        "taint node {} a=2:NoSchedule --overwrite",
        "get node {} -o custom-columns=KEY:.spec.taints[*].key,VALUE:.spec.taints[*].value",
        "taint node {} a- b:PreferNoSchedule-",
        "taint node {} a-",
        "cordon {}",
        "cordon {}",
        "uncordon {}",
    ):
        code, out, _ = mkube(line.format(ours))
        assert (code, out.replace(ours, theirs)) == by_kubectl(own.kubectl, line.format(theirs))[:2], line


def test_drain_respects_bare_pods_and_budgets(mkube):
    mkube.ok("create deployment web --image=host")
    mkube.ok("rollout status deployment/web --timeout=60s")
    pod, node = mkube.ok("get pods -o 'jsonpath={.items[0].metadata.name} {.items[0].spec.nodeName}'").split()
    mkube.ok("apply -f -", BUDGET)
    mkube.ok("apply -f -", BARE_POD % node)

    assert "declare no controller (use --force to override): default/bare" in mkube(f"drain {node}").err
    held = mkube(f"drain {node} --force --timeout=1s")
    assert held.code == 1
    assert "disruption budget" in held.err

    mkube.ok("scale deployment/web --replicas=2")
    until(lambda: mkube.ok("get pdb/web -o jsonpath={.status.disruptionsAllowed}") == "1")
    assert mkube.ok(f"drain {node} --force").endswith(f"pod/{pod} evicted\nnode/{node} drained\n")
    assert mkube.ok(f"get pods --field-selector spec.nodeName={node}") == ""


def before_the_next_patch(monkeypatch, action):
    patch = ObjectWriter.patch

    def late(*arguments):
        monkeypatch.undo()
        action()
        return patch(*arguments)

    monkeypatch.setattr(ObjectWriter, "patch", late)


def test_taint_keeps_a_taint_that_was_added_meanwhile(own, mkube, monkeypatch):
    node = own.kubectl.get("nodes")["items"][0]["metadata"]["name"]
    before_the_next_patch(monkeypatch, lambda: own.kubectl("taint", "node", node, "theirs:PreferNoSchedule"))

    mkube.ok(f"taint node {node} ours:PreferNoSchedule")

    assert {"ours", "theirs"} <= {taint["key"] for taint in own.kubectl.get("node", node)["spec"]["taints"]}
    mkube.ok(f"taint node {node} ours- theirs-")


def test_set_image_changes_no_container_that_took_the_place_meanwhile(own, mkube, monkeypatch):
    own.kubectl("create", "deployment", "moved", "--image=app", "--replicas=0")
    first = '[{"op": "add", "path": "/spec/template/spec/containers/0", "value": {"name": "new", "image": "new"}}]'
    before_the_next_patch(monkeypatch, lambda: own.kubectl("patch", "deployment/moved", "--type=json", "-p", first))

    assert mkube("set image deployment/moved app=app:2").code == 1

    containers = own.kubectl.get("deployment/moved")["spec"]["template"]["spec"]["containers"]
    assert [each["image"] for each in containers] == ["new", "app"]

"""The attach/detach controller, on nodes that no kubelet runs. The test plays the attacher and the kubelet."""

import hashlib
import json

import pytest

from tests.support.csi import answer_attachment, attachments_of, claimed, csi_driver, volume_and_claim
from tests.support.pods import Pods, container, mount, pod, thing
from tests.support.waiting import until

MANAGED = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}


@pytest.fixture
def name(kubectl):
    """Of a driver and its volume. There are two nodes, NAME-a and NAME-b."""
    name = kubectl.namespace
    nodes = [thing("Node", f"{name}-{each}", spec={"taints": [{"key": name, "effect": "NoSchedule"}]}) for each in "ab"]
    for node in nodes:
        node["metadata"]["annotations"] = MANAGED
    kubectl.apply(csi_driver(name), *nodes, *volume_and_claim(name, name))
    kubectl("wait", "--for=jsonpath={.status.phase}=Bound", f"pvc/{name}", "--timeout=60s")
    yield name
    kubectl("delete", "pods", "--all", "--force")
    kubectl("delete", "--wait=false", f"node/{name}-a", f"node/{name}-b", f"csidriver/{name}", f"pv/{name}")


def test_a_volume_moves_to_another_node_only_once_the_first_has_unmounted_it(kubectl, name):
    def run_on(node):
        main = container(volumeMounts=[mount("data")])
        kubectl.apply(pod(node, main, volumes=[claimed(name)], nodeName=f"{name}-{node}"))

    def report_in_use(*volumes):
        patch = json.dumps({"status": {"volumesInUse": volumes}})
        kubectl("patch", "node", f"{name}-a", "--subresource=status", "--type=merge", "-p", patch)

    def attached_to():
        return [each["spec"]["nodeName"] for each in attachments_of(kubectl, name)]

    pods, unique_name = Pods(kubectl), f"kubernetes.io/csi/{name}^{name}"
    run_on("a")
    attachment = answer_attachment(kubectl, name, attached=True)
    assert attachment["metadata"]["name"] == "csi-" + hashlib.sha256(f"{name}{name}{name}-a".encode()).hexdigest()
    assert attachment["spec"] == {"attacher": name, "nodeName": f"{name}-a", "source": {"persistentVolumeName": name}}
    listed = until(lambda: kubectl.get("node", f"{name}-a")["status"]["volumesAttached"])
    assert listed == [{"name": unique_name, "devicePath": ""}]
    pods.event("a", "SuccessfulAttachVolume")
    report_in_use(unique_name)

    kubectl("delete", "pod", "a", "--force")
    run_on("b")
    pods.event("b", "FailedAttachVolume", f'Multi-Attach error for volume "{name}"')
    assert attached_to() == [f"{name}-a"]

    report_in_use()
    until(lambda: attached_to() == [f"{name}-b"])
    answer_attachment(kubectl, name, attached=True)
    assert "volumesAttached" not in kubectl.get("node", f"{name}-a")["status"]

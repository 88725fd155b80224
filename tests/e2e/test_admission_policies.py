"""Admission policies in a cluster that stops and starts."""

from tests.support.pods import Pods, container, pod
from tests.support.policies import binding, policy, rule
from tests.support.waiting import until


def test_a_policy_that_denies_everything_lets_the_cluster_restart_and_recover_once_deleted(new_module_cluster):
    own = new_module_cluster()
    own.load_images("busybox")
    pods = Pods(own.kubectl)
    own.kubectl.apply(pod("web", container("trap exit TERM; sleep 3600 & wait")))
    pods.ready("web")
    own.kubectl.apply(policy("all", "false", rules=[rule("*/*", group="*")]), binding("all"))

    own.mkube("down")
    own.mkube("up")

    assert own.mkube("create", "configmap", "a", check=False).stderr == (
        "The configmaps \"a\" is invalid: : ValidatingAdmissionPolicy 'all' with binding 'all' denied request: "
        "failed expression: false\n"
    )
    until(lambda: "cannot write the pod's status, still trying" in own.log)
    own.kubectl("delete", "validatingadmissionpolicy", "all")
    pods.container("web", lambda status: status["restartCount"] == 1 and status["ready"])


def test_a_pod_is_rejected_once_a_policy_no_longer_denies_its_status(kubectl, namespace, request):
    own = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    kubectl.apply(policy(namespace, "false", rules=[rule("pods/status")], constraints=own), binding(namespace))
    request.addfinalizer(lambda: kubectl("delete", "validatingadmissionpolicy", namespace))
    kubectl.apply(pod("misplaced", nodeName="node-1", nodeSelector={"absent": "label"}))
    until(lambda: "denied request" in kubectl("get", "events"))

    kubectl("delete", "validatingadmissionpolicybinding", namespace)

    until(lambda: kubectl.get("pod/misplaced")["status"]["phase"] == "Failed")

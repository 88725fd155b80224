"""The scheduler, the controller manager and a kubelet, each as a process of its own."""

import os
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.apps import web
from tests.support.clusters import MKUBE
from tests.support.waiting import until


@contextmanager
def running(cluster, *arguments):
    command = [*MKUBE, *arguments, "--kubeconfig", cluster.kubeconfig]
    with subprocess.Popen(command, env=os.environ | cluster.env, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def test_separate_processes_roll_out_a_deployment_through_the_api_alone(new_cluster):
    cluster = new_cluster("--control-plane-only", "--disable-controller", "deployment,replicaset")
    kubectl = cluster.kubectl
    with ExitStack() as stack:
        stack.callback(cluster.mkube, "down", "--purge", "--name", "kubelet-alone")
        stack.enter_context(running(cluster, "kubelet", "--node-name", "alone"))
        stack.enter_context(running(cluster, "scheduler", "--scheduler-name", "mine", "--leader-elect"))
        stack.enter_context(running(cluster, "controller-manager"))

        kubectl.apply(web(replicas=2, schedulerName="mine"))

        kubectl("rollout", "status", "deployment/web", "--timeout=100s")
        until(lambda: "serving" in kubectl("logs", "deployment/web"))
        assert {pod["spec"]["nodeName"] for pod in kubectl.get("pods")["items"]} == {"alone"}
        assert kubectl.get("lease/mine", "-n", "kube-system")["spec"]["holderIdentity"]

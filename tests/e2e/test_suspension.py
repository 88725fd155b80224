"""A daemon that is suspended for longer than its timeouts takes nothing for a failure when it resumes."""

import os
import signal
import time

from tests.support.apps import read, ready_pods, web
from tests.support.pods import Pods, container, job, mount
from tests.support.waiting import until


def test_nodes_stay_ready_pods_run_on_and_work_that_ended_in_time_has_succeeded(new_cluster, tmp_path):
    cluster, deadline = new_cluster("--nodes", "2", "--node-grace-seconds", "6"), 12
    pods = Pods(cluster.kubectl)
    cluster.load_images("busybox")
    impatient = [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]
    cluster.mkube("apply", "-f", "-", input=web(replicas=2, tolerations=impatient))
    before = until(lambda: ready_pods(cluster, "web", 2))
    work = container("touch /out/$HOSTNAME; until [ -e /out/go ]; do sleep 0.1; done", volumeMounts=[mount("out")])
    volumes = [{"name": "out", "hostPath": {"path": str(tmp_path)}}]
    spec = {"containers": [work], "volumes": volumes, "restartPolicy": "Never"}
    batch = {"activeDeadlineSeconds": deadline, "template": {"spec": spec}}
    cluster.kubectl.apply(
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "batch"}, "spec": batch},
        job("prompt", "") | {"spec": spec | {"activeDeadlineSeconds": deadline}},
        job("overdue", "sleep 600", spec={"activeDeadlineSeconds": deadline}),
    )
    until(lambda: len(list(tmp_path.iterdir())) == 2)

    os.kill(daemon := cluster.status["pid"], signal.SIGSTOP)
    (tmp_path / "go").touch()
    time.sleep(deadline + 2)
    os.kill(daemon, signal.SIGCONT)

    assert pods.phase("overdue", "Failed")["reason"] == "DeadlineExceeded"
    assert pods.output("prompt") == []
    assert until(lambda: cluster.kubectl.get("job", "batch")["status"]["conditions"][0])["type"] == "SuccessCriteriaMet"
    assert "NodeNotReady" not in {event["reason"] for event in read(cluster, "/api/v1/events")["items"]}
    assert ready_pods(cluster, "web", 2) == before

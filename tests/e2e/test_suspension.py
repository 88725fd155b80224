"""A daemon that is stopped for longer than its pods' timeouts, as by a laptop's sleep, blames no pod for that."""

import os
import signal
import time

from tests.support.pods import Pods, command, container, mount, pod
from tests.support.waiting import until

STOPPED_SECONDS = 7


def test_a_suspension_fails_no_probe_and_shortens_no_grace_period(new_cluster, tmp_path):
    own = new_cluster()
    own.load_images("busybox")
    pods, daemon = Pods(own.kubectl), own.status["pid"]
    shared = {"volumes": [{"name": "shared", "hostPath": {"path": str(tmp_path)}}]}
    held = "touch /shared/{0}; while [ ! -e /shared/stopped ]; do sleep 0.1; done"
    probe = command(f"[ -e /shared/armed ] || exit 0; {held.format('probing')}")
    probed = container(livenessProbe=probe | {"periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 1})
    # It needs longer than the 2 s that a container gets once its grace period is over.
    saver = container("trap 'sleep 2.3; touch /shared/saved; exit' TERM; touch /shared/up; sleep 3600 & wait")
    saver["lifecycle"] = {"preStop": command(held.format("hooked"))}
    pods.kubectl.apply(
        pod("probed", probed | {"volumeMounts": [mount("shared")]}, **shared),
        pod("saver", saver | {"volumeMounts": [mount("shared")]}, terminationGracePeriodSeconds=8, **shared),
    )
    pods.ready("probed"), until((tmp_path / "up").exists)
    pods.kubectl("delete", "pod", "saver", "--wait=false")
    (tmp_path / "armed").touch()
    until(lambda: (tmp_path / "probing").exists() and (tmp_path / "hooked").exists())

    os.kill(daemon, signal.SIGSTOP)
    try:
        time.sleep(STOPPED_SECONDS)
    finally:
        os.kill(daemon, signal.SIGCONT)
    (tmp_path / "stopped").touch()

    pods.kubectl("wait", "--for=delete", "pod/saver")
    assert pods.kubectl.get("events", "--field-selector=reason=Unhealthy")["items"] == []
    assert pods.container("probed")["restartCount"] == 0
    assert (tmp_path / "saved").exists()

import pytest

from minikube.api.errors import Invalid, MkubeError
from minikube.testing import Cluster
from tests.support.clusters import EXAMPLES, IMAGES

JOB = """
apiVersion: batch/v1
kind: Job
metadata: {name: greet}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: busybox, command: [echo, hello]}]
"""


def config_map(name, **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}


def test_an_image_is_loaded_into_the_user_s_cache_and_runs(home):
    with Cluster() as cluster:
        cluster.load_image(IMAGES / "busybox.tar")
        cluster.apply(JOB)
        assert cluster.wait("job/greet")["status"]["succeeded"] == 1
        assert cluster.logs("job/greet") == "hello\n"
        with pytest.raises(MkubeError, match="does not exist"):
            cluster.load_image("missing.tar")

    assert "busybox" in home.mkube("image", "ls")
    assert list((home.home / "clusters").iterdir()) == []
    with pytest.raises(MkubeError, match="not running"):
        cluster.apply(JOB)


async def test_objects_are_applied_waited_for_and_refused_even_within_an_event_loop(home):
    with Cluster(control_plane_only=True, fake_nodes=2) as whole, whole.isolated() as cluster:
        elsewhere = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "elsewhere"}}
        applied = cluster.apply(elsewhere, config_map("here"), config_map("there", namespace="elsewhere"))
        assert [each["metadata"].get("namespace") for each in applied] == [None, cluster.namespace, "elsewhere"]

        cluster.apply(str(EXAMPLES / "web.yaml"))
        assert cluster.wait("deploy/web")["status"]["availableReplicas"] == 3
        assert cluster.why() == ""

        with pytest.warns(UserWarning, match="hostUsers"):
            cluster.apply(JOB + "      hostUsers: false\n")
        with pytest.raises(Invalid):
            cluster.apply(config_map("fine"), config_map("NOT_FINE"))
        with pytest.raises(TimeoutError, match="it does not exist"):
            cluster.wait("configmap/fine", timeout=0.1)
        with pytest.raises(MkubeError, match='no kind "gadget"'):
            cluster.get("gadget/any")

import copy

import pytest

from minikube.dashboard import rows
from minikube.testing import Cluster, MkubeError
from tests.support.clusters import IMAGES
from tests.support.waiting import until
from tests.support.widgets import WIDGET_DEFINITION


def config_map(name, **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}


def test_a_call_reaches_only_the_object_and_namespace_that_it_names(home):
    with Cluster(control_plane_only=True) as whole, whole.isolated() as cluster:
        applied = cluster.apply(config_map("a", namespace=None), config_map("b", namespace=""))
        assert [each["metadata"]["namespace"] for each in applied] == [cluster.namespace] * 2

        for target in ("cm/..", "cm/#", "cm/a?b"):
            with pytest.raises(MkubeError, match=r"cannot be a name|not found"):
                cluster.delete(target)
        assert cluster.get("cm/a")
        with pytest.raises(MkubeError, match="cannot be a name"):
            cluster.in_namespace("")
        with pytest.warns(UserWarning, match="colour"):
            cluster.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {colour: red, colour: blue}")


def test_a_finished_partitioned_update_is_ready(home):
    pod = {"metadata": {"labels": {"app": "db"}}, "spec": {"containers": [{"name": "db", "image": "db:1"}]}}
    spec = {"replicas": 3, "selector": {"matchLabels": {"app": "db"}}, "template": pod}
    with Cluster(control_plane_only=True, fake_nodes=1) as cluster:
        cluster.apply({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec})
        cluster.wait("sts/db")

        pod["spec"]["containers"][0]["image"] = "db:2"
        cluster.patch("sts/db", {"spec": {"template": pod, "updateStrategy": {"rollingUpdate": {"partition": 2}}}})

        finished = cluster.wait("sts/db", timeout=15)
        assert finished["status"]["updatedReplicas"] == 1
        assert rows.of_workload(finished)["status"] == "Up to date"
        assert "roll out complete: 1 new pods" in cluster.run("rollout", "status", "sts/db")
        assert cluster.why("statefulset.apps/db") == ""
        with pytest.raises(MkubeError, match='"misspelt" not found'):
            cluster.in_namespace("misspelt").why()


def test_both_waits_take_an_observed_generation_that_is_a_string(home):
    definition = copy.deepcopy(WIDGET_DEFINITION)
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = True
    status = {"observedGeneration": "1", "conditions": [{"type": "Ready", "status": "True"}]}
    with Cluster(control_plane_only=True) as cluster:
        cluster.apply(definition)
        cluster.wait("crd/widgets.example.com")
        cluster.apply({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "status": status})

        assert "condition met" in cluster.run("wait", "widget/a", "--for=condition=Ready")
        assert cluster.wait("widget/a")


def test_why_finds_the_port_on_which_a_pod_really_listens(home):
    server = {"name": "web", "image": "busybox", "command": ["httpd", "-f", "-p", "8080"]}
    with Cluster() as cluster:
        cluster.load_image(IMAGES / "busybox.tar")
        metadata = {"name": "web", "labels": {"app": "web"}}
        cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [server]}})
        cluster.run("expose", "pod/web", "--port=80")

        until(lambda: "pod/web listens on: 8080" in cluster.why("service/web"))

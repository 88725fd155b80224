"""Parts of the volumes that the kubelet writes, and pods with many such volumes."""

import pytest

from tests.support.conformance import conformance
from tests.support.pods import Given, container, job, mount, thing
from tests.support.waiting import until
from tests.support.workloads import workload

given = Given()
given(thing("ConfigMap", "map", data={"key": "from the map"}), thing("Secret", "secret", stringData={"key": "hidden"}))

MAP, SECRET = {"configMap": {"name": "map"}}, {"secret": {"secretName": "secret"}}
DOWNWARD = {"downwardAPI": {"items": [{"path": "pod/name", "fieldRef": {"fieldPath": "metadata.name"}}]}}
PROJECTED = {"projected": {"sources": [{"configMap": {"name": "map", "items": [{"key": "key", "path": "a/b"}]}}]}}


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def reader(name, source, sub_path, target="/part"):
    volumes = [{"name": "data", **source}]
    return job(name, f"cat {target}", volumeMounts=[mount("data", target, subPath=sub_path)], spec={"volumes": volumes})


@given(
    reader("map", MAP, "key"),
    reader("over-a-file", MAP, "key", "/etc/passwd"),
    reader("secret", SECRET, "key"),
    reader("downward", DOWNWARD, "pod/name"),
    reader("projected", PROJECTED, "a/b"),
)
@pytest.mark.parametrize(
    ("name", "content"),
    [
        pytest.param(
            "map",
            "from the map",
            marks=conformance("SubPath: Reading content from a configmap volume.", which="configmap pod [Conformance]"),
        ),
        pytest.param(
            "over-a-file",
            "from the map",
            marks=conformance("SubPath: Reading content from a configmap volume.", which="existing file"),
        ),
        pytest.param("secret", "hidden", marks=conformance("SubPath: Reading content from a secret volume.")),
        pytest.param("downward", "downward", marks=conformance("SubPath: Reading content from a downwardAPI volume.")),
        pytest.param(
            "projected", "from the map", marks=conformance("SubPath: Reading content from a projected volume.")
        ),
    ],
)
def test_one_file_of_a_volume_is_mounted_alone(pods, name, content):
    assert pods.output(name) == [content]


@conformance("EmptyDir Wrapper Volume, Secret and ConfigMap volumes, no conflict")
@given(
    job(
        "both",
        "grep -h . /map/key /secret/key",
        volumeMounts=[mount("map"), mount("secret")],
        spec={"volumes": [{"name": "map", **MAP}, {"name": "secret", **SECRET}]},
    )
)
def test_a_secret_and_a_config_map_are_mounted_side_by_side(pods):
    assert pods.output("both") == ["from the map", "hidden"]


@conformance("EmptyDir Wrapper Volume, ConfigMap volumes, no race")
def test_five_pods_on_one_node_each_get_fifty_config_maps(rest, pods):
    names = [f"many-{number:02}" for number in range(50)]
    for name in names:
        rest.post("configmaps", thing("ConfigMap", name, data={"key": name}))
    replicas = workload("ReplicaSet", "many", replicas=5)
    replicas["spec"]["template"]["spec"] |= {
        "nodeName": until(lambda: rest.get("pods/both")["spec"]["nodeName"]),
        "containers": [container("grep -h . /many-*/key; exec sleep 3600", volumeMounts=list(map(mount, names)))],
        "volumes": [{"name": name, "configMap": {"name": name}} for name in names],
    }

    rest.post("apps/v1:replicasets", replicas)

    until(lambda: rest.get("apps/v1:replicasets/many")["status"]["readyReplicas"] == 5, within=180)
    for each in rest.get("pods", labelSelector="app=many")["items"]:
        until(lambda each=each: rest.send("GET", f"pods/{each['metadata']['name']}/log").text.split() == names)

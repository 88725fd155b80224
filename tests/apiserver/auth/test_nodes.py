import pytest

from minikube.api.errors import Forbidden
from minikube.api.meta import key_of
from minikube.api.resources import PERSISTENT_VOLUMES, PODS
from minikube.apiserver.auth import Attributes, User

NODE = User("system:node:one", ("system:nodes", "system:authenticated"))


async def test_a_node_reads_only_what_its_own_pods_use(api, can, make_pod):
    assert not can(NODE, "get", "secrets", "default", "mine")
    volumes = [
        {"name": "a", "secret": {"secretName": "mine"}},
        {"name": "b", "persistentVolumeClaim": {"claimName": "data"}},
    ]
    pod = await make_pod("mine", "one", volumes=volumes)
    await make_pod("theirs", "two", imagePullSecrets=[{"name": "theirs"}])
    spec = {"capacity": {"storage": "1"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    spec["claimRef"] = {"namespace": "default", "name": "data"}
    await api.create(PERSISTENT_VOLUMES, {"metadata": {"name": "disk"}, "spec": spec})

    assert can(NODE, "get", "secrets", "default", "mine")
    assert can(NODE, "watch", "secrets", "default", fields="metadata.name=mine")
    assert can(NODE, "get", "persistentvolumes", "", "disk")
    assert not can(NODE, "get", "secrets", "default", "theirs")
    assert not can(NODE, "get", "secrets", "kube-system", "mine")
    assert not can(NODE, "get", "configmaps", "default", "mine")
    assert not can(NODE, "list", "secrets", "default")
    assert not can(NODE, "watch", "secrets", fields="metadata.name=mine")
    assert not can(User(NODE.name), "get", "secrets", "default", "mine")

    await api.delete(PODS, key_of(pod), grace_seconds=0)
    assert not can(NODE, "get", "secrets", "default", "mine")


async def test_a_node_follows_the_dns_settings(can):
    assert can(NODE, "watch", "configmaps", "kube-system", fields="metadata.name=coredns")
    assert not can(NODE, "update", "configmaps", "kube-system", "coredns")
    assert not can(NODE, "get", "secrets", "kube-system", "coredns")


async def test_a_node_cannot_start_or_enter_pods_or_take_anothers_lease(can):
    assert can(NODE, "update", "leases.coordination.k8s.io", "kube-node-lease", "one")
    assert not can(NODE, "update", "leases.coordination.k8s.io", "kube-node-lease", "two")
    assert not can(NODE, "create", "leases.coordination.k8s.io", "kube-system")
    for verb, target in (("create", "pods"), ("patch", "pods"), ("get", "pods/exec"), ("create", "pods/binding")):
        assert not can(NODE, verb, target, "default", "web")


@pytest.mark.parametrize(
    ("metadata", "spec", "complaint"),
    [
        ({"name": "two"}, {}, 'not allowed to modify node "two"'),
        ({"name": "one"}, {"taints": [{"key": "a"}]}, "taints"),
        ({"name": "one", "labels": {"node-restriction.kubernetes.io/safe": ""}}, {}, "labels"),
        ({"name": "one", "labels": {"mkube.io/joined": "false"}}, {}, "labels"),
    ],
)
async def test_a_node_may_change_only_some_of_itself(auth, metadata, spec, complaint):
    request, old = (
        Attributes(NODE, "update", "", "nodes", name=metadata["name"]),
        {"metadata": {"name": "one"}, "spec": {}},
    )

    auth.admit(
        request, {"metadata": {"name": "one", "labels": {"kubernetes.io/os": "linux", "a": "b"}}, "spec": {}}, old
    )
    with pytest.raises(Forbidden, match=complaint):
        auth.admit(request, {"metadata": metadata, "spec": spec}, old)


@pytest.mark.parametrize(("verb", "subresource"), [("update", "status"), ("delete", ""), ("create", "eviction")])
async def test_a_node_may_change_only_its_own_pods(auth, make_pod, verb, subresource):
    def admit(pod):
        auth.admit(Attributes(NODE, verb, "", "pods", subresource, *key_of(pod)), pod if subresource else None, pod)

    admit(await make_pod("mine", "one"))
    with pytest.raises(Forbidden):
        admit(await make_pod("theirs", "two"))


async def test_a_node_gets_tokens_only_for_its_own_pods(auth, account, make_pod):
    await make_pod("mine", "one")
    await make_pod("theirs", "two")

    assert auth.issue_token(NODE, account, {"spec": {"boundObjectRef": {"kind": "Pod", "name": "mine"}}})["status"][
        "token"
    ]
    for spec in ({}, {"boundObjectRef": {"kind": "Pod", "name": "theirs"}}):
        with pytest.raises(Forbidden):
            auth.issue_token(NODE, account, {"spec": spec})


async def test_a_node_that_registers_itself_cannot_pass_for_one_beside_the_volumes(auth):
    node = {"metadata": {"name": "one", "labels": {"mkube.io/machine": "3f9c", "a": "b"}}, "spec": {}}

    auth.admit(Attributes(NODE, "create", "", "nodes"), node, None)

    assert node["metadata"]["labels"] == {"a": "b", "mkube.io/joined": "true"}

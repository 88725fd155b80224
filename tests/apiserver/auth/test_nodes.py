import pytest

from minikube.api.meta import key_of
from minikube.api.resources import (
    CSI_DRIVERS,
    CSI_NODES,
    NODES,
    PERSISTENT_VOLUME_CLAIMS,
    PERSISTENT_VOLUMES,
    PODS,
    SERVICE_ACCOUNTS,
    VOLUME_ATTACHMENTS,
)
from minikube.apiserver.auth import User
from tests.support.csi import claimed, csi_driver, volume_and_claim
from tests.support.placement import claim

MERGE = {"Content-Type": "application/merge-patch+json"}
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


async def test_a_node_has_its_own_csi_node_attachments_and_resource_slices(api, can, sockets):
    for node in ("one", "two"):
        spec = {"attacher": "disk.example.com", "nodeName": node, "source": {"persistentVolumeName": "disk"}}
        await api.create(VOLUME_ATTACHMENTS, {"metadata": {"name": node}, "spec": spec})
    as_node = sockets.over_tls(NODE.name, "system:nodes")

    assert can(NODE, "watch", "csidrivers.storage.k8s.io")
    assert not can(NODE, "create", "csidrivers.storage.k8s.io")
    assert not can(NODE, "list", "volumeattachments.storage.k8s.io")
    for name, is_own in (("one", True), ("two", False)):
        assert can(NODE, "get", "volumeattachments.storage.k8s.io", "", name) == is_own
        assert can(NODE, "update", "csinodes.storage.k8s.io", "", name) == is_own
        assert can(NODE, "deletecollection", "resourceslices.resource.k8s.io", fields=f"spec.nodeName={name}") == is_own
        created = await as_node.post(CSI_NODES.path(), json={"metadata": {"name": name}, "spec": {"drivers": []}})
        assert created.status_code == (201 if is_own else 403)


async def test_a_node_follows_the_dns_settings(can):
    assert can(NODE, "watch", "configmaps", "kube-system", fields="metadata.name=coredns")
    assert not can(NODE, "update", "configmaps", "kube-system", "coredns")
    assert not can(NODE, "get", "secrets", "kube-system", "coredns")


async def test_a_node_cannot_change_or_enter_pods_or_take_anothers_lease(can):
    assert can(NODE, "update", "leases.coordination.k8s.io", "kube-node-lease", "one")
    assert not can(NODE, "update", "leases.coordination.k8s.io", "kube-node-lease", "two")
    assert not can(NODE, "create", "leases.coordination.k8s.io", "kube-system")
    for verb, target in (("patch", "pods"), ("get", "pods/exec"), ("create", "pods/binding")):
        assert not can(NODE, verb, target, "default", "web")


@pytest.fixture
def node(sockets):
    return sockets.over_tls(NODE.name, "system:nodes")


@pytest.mark.parametrize(
    ("name", "patch", "complaint"),
    [
        ("two", {}, 'not allowed to modify node "two"'),
        ("one", {"spec": {"taints": [{"key": "a", "effect": "NoSchedule"}]}}, "taints"),
        ("one", {"metadata": {"labels": {"node-restriction.kubernetes.io/safe": ""}}}, "labels"),
        ("one", {"metadata": {"labels": {"mkube.io/joined": "false"}}}, "labels"),
    ],
)
async def test_a_node_may_change_only_some_of_itself(api, node, name, patch, complaint):
    for each in ("one", "two"):
        await api.create(NODES, {"metadata": {"name": each}})
    harmless = {"metadata": {"labels": {"kubernetes.io/os": "linux", "a": "b"}}}

    allowed = await node.patch(NODES.path(name="one"), json=harmless, headers=MERGE)
    refused = await node.patch(NODES.path(name=name), json=patch, headers=MERGE)

    assert (allowed.status_code, refused.status_code) == (200, 403)
    assert complaint in refused.json()["message"]


@pytest.mark.parametrize(("method", "subresource"), [("PATCH", "status"), ("DELETE", ""), ("POST", "eviction")])
async def test_a_node_may_change_only_its_own_pods(node, make_pod, method, subresource):
    def change(pod):
        headers = MERGE if method == "PATCH" else {}
        return node.request(method, PODS.path(*key_of(pod), subresource), json={}, headers=headers)

    assert (await change(await make_pod("mine", "one"))).is_success
    assert (await change(await make_pod("theirs", "two"))).status_code == 403


async def test_a_node_gets_tokens_only_for_its_own_pods_and_their_audiences(node, make_pod):
    token = {"serviceAccountToken": {"path": "token", "audience": "vault"}}
    await make_pod("mine", "one", volumes=[{"name": "a", "projected": {"sources": [token]}}])
    await make_pod("theirs", "two")
    specs = [{"boundObjectRef": {"kind": "Pod", "name": name}} for name in ("mine", "theirs")] + [{}]
    specs += [{**specs[0], "audiences": [audience]} for audience in ("vault", "bank")]

    replies = [await node.post(SERVICE_ACCOUNTS.path("default", "app", "token"), json={"spec": s}) for s in specs]

    assert [reply.status_code for reply in replies] == [201, 403, 403, 201, 403]


async def test_a_node_gets_the_secrets_and_tokens_of_its_pods_csi_volumes(api, can, node, make_pod):
    await api.create(CSI_DRIVERS, csi_driver("disks", tokenRequests=[{"audience": "vault"}]))
    for name, where in (("mine", "one"), ("theirs", "two")):
        secrets = {
            f"{use}SecretRef": {"namespace": "keys", "name": f"{name}-{use.lower()}"}
            for use in ("nodeStage", "controllerPublish")
        }
        volume, claim_ = volume_and_claim(
            name, "disks", {"claimRef": {"namespace": "default", "name": name}}, **secrets
        )
        claim_["metadata"]["namespace"] = "default"
        await api.create(PERSISTENT_VOLUMES, volume)
        await api.create(PERSISTENT_VOLUME_CLAIMS, claim_)
        inline = {"name": "inline", "csi": {"driver": "other", "nodePublishSecretRef": {"name": name}}}
        await make_pod(name, where, volumes=[claimed(name), inline])
    spec = {"boundObjectRef": {"kind": "Pod", "name": "mine"}, "audiences": ["vault"]}

    assert (await node.post(SERVICE_ACCOUNTS.path("default", "app", "token"), json={"spec": spec})).status_code == 201
    assert can(NODE, "get", "secrets", "keys", "mine-nodestage")
    assert can(NODE, "get", "secrets", "default", "mine")
    assert not can(NODE, "get", "secrets", "keys", "mine-controllerpublish")
    assert not can(NODE, "get", "secrets", "keys", "theirs-nodestage")


@pytest.mark.parametrize(
    ("metadata", "spec", "complaint"),
    [
        ({}, {}, ""),
        ({"annotations": {}}, {}, "can only create mirror pods"),
        ({"ownerReferences": []}, {}, "owner reference set to itself"),
        ({}, {"nodeName": "two"}, "spec.nodeName set to itself"),
        ({}, {"imagePullSecrets": [{"name": "key"}]}, "reference secrets"),
        ({}, {"volumes": [{"name": "a", "configMap": {"name": "b"}}]}, "reference configmaps"),
        (
            {},
            {"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "b"}}]},
            "reference persistentvolumeclaims",
        ),
    ],
)
async def test_a_node_may_create_only_its_own_mirror_pods_which_give_it_nothing_to_read(
    api, node, metadata, spec, complaint
):
    uid = (await api.create(NODES, {"metadata": {"name": "one"}}))["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "Node", "name": "one", "uid": uid, "controller": True}
    mirror = {"name": "web", "annotations": {"kubernetes.io/config.mirror": "hash"}, "ownerReferences": [owner]}
    own = {"nodeName": "one", "containers": [{"name": "main", "image": "busybox"}]}

    reply = await node.post(PODS.path("default"), json={"metadata": mirror | metadata, "spec": own | spec})

    assert reply.status_code == (403 if complaint else 201)
    assert complaint in reply.text


async def test_a_node_may_report_a_claims_size_but_not_its_phase(api, node, make_pod):
    await api.create(PERSISTENT_VOLUME_CLAIMS, claim("data"))
    await make_pod("mine", "one", volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "data"}}])
    path = PERSISTENT_VOLUME_CLAIMS.path("default", "data", "status")

    for status, code in (({"capacity": {"storage": "2Gi"}}, 200), ({"phase": "Lost"}, 403)):
        assert (await node.patch(path, json={"status": status}, headers=MERGE)).status_code == code


async def test_a_node_that_registers_itself_cannot_pass_for_one_beside_the_volumes(node):
    labels = {"mkube.io/machine": "3f9c", "a": "b"}

    made = await node.post(NODES.path(), json={"metadata": {"name": "one", "labels": labels}})
    generated = await node.post(NODES.path(), json={"metadata": {"generateName": "one"}})

    assert made.json()["metadata"]["labels"] == {"a": "b", "mkube.io/joined": "true"}
    assert generated.status_code == 403

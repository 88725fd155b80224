"""The API's operations on the kinds of storage."""

import pytest

from tests.support.conformance import conformance
from tests.support.operations import holds, operations, unique
from tests.support.pods import container, mount, pod
from tests.support.rest import named
from tests.support.waiting import until

STORAGE, DRIVER = "storage.k8s.io/v1", "absent.example.com"
ATTACHMENT = {"spec": {"attacher": DRIVER, "nodeName": "absent", "source": {"persistentVolumeName": "absent"}}}
INLINE_DRIVER = {"spec": {"volumeLifecycleModes": ["Ephemeral"]}}


@pytest.mark.parametrize(
    ("resource", "body"),
    [
        pytest.param("csidrivers", INLINE_DRIVER, marks=conformance("CSIDriver, lifecycle")),
        pytest.param("csinodes", {"spec": {}}, marks=conformance("CSINode, lifecycle")),
        pytest.param(
            "csistoragecapacities",
            {"storageClassName": "a", "capacity": "1Gi"},
            marks=conformance("CSIStorageCapacity API"),
        ),
        pytest.param("storageclasses", {"provisioner": DRIVER}, marks=conformance("StorageClass, lifecycle")),
        pytest.param("volumeattachments", ATTACHMENT, marks=conformance("VolumeAttachment, lifecycle")),
    ],
)
def test_a_kind_supports_every_operation(rest, resource, body):
    with operations(rest, STORAGE, resource) as steps:
        steps.exercise(body, body, body, how="strategic")


@conformance("VolumeAttachment, apply changes to a volumeattachment status")
def test_an_attachments_status_is_patched_and_updated(rest):
    with operations(rest, STORAGE, "volumeattachments") as attachments:
        name = attachments.create(ATTACHMENT)["metadata"]["name"]
        attachments.patch(name, {"metadata": {"labels": {"patched": "yes"}}})
        assert attachments.get(name, "status")["status"] == {"attached": False}

        attachments.exercise_status(name, {"attached": True}, {"attached": False})

        assert attachments.get(name)["status"] == {"attached": False}
        attachments.delete(name)


@conformance("CSIInlineVolumes should support Pods with inline volumes")
def test_a_pod_with_an_inline_volume_is_stored_though_its_driver_is_absent(rest):
    volume = {"name": "data", "csi": {"driver": DRIVER, "volumeAttributes": {"size": "1"}}}
    with operations(rest, "v1", "pods") as pods:
        pods.create(pod("inline", container(volumeMounts=[mount("data")]), volumes=[volume]))

        assert volume in pods.get("inline")["spec"]["volumes"]
        assert list(pods.list()) == list(pods.list(everywhere=True)) == ["inline"]
        pods.patch("inline", {"metadata": {"annotations": {"patched": "yes"}}})
        pods.delete("inline")


def volume_and_claim(storage_class):
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class}
    source = {"capacity": {"storage": "1Gi"}, "csi": {"driver": DRIVER, "volumeHandle": storage_class}}
    return {"spec": common | source}, {"spec": common | {"resources": {"requests": {"storage": "1Gi"}}}}


@conformance("PersistentVolumes(Claims), lifecycle")
def test_volumes_and_claims_support_every_operation(rest):
    volume, claim = volume_and_claim(unique("class"))
    with (
        operations(rest, "v1", "persistentvolumes") as volumes,
        operations(rest, "v1", "persistentvolumeclaims") as claims,
    ):
        volumes.exercise(volume, volume, how="strategic")
        volumes.create(volume)
        claims.exercise(claim, claim, how="strategic")
        volumes.delete_collection()


@conformance("PersistentVolumes(Claims), apply changes to a pv/pvc status")
def test_the_status_of_a_bound_volume_and_claim_is_patched_and_updated(rest):
    volume, claim = volume_and_claim(name := unique("bound"))
    with (
        operations(rest, "v1", "persistentvolumes") as volumes,
        operations(rest, "v1", "persistentvolumeclaims") as claims,
    ):
        for steps, body in (volumes, volume), (claims, claim):
            steps.create(named(name) | body)
            assert list(steps.list()) == [name]
        until(
            lambda: all(holds(each.get(name, "status"), {"status": {"phase": "Bound"}}) for each in (volumes, claims))
        )

        changes = [{"reason": word, "message": f"{word} by a test"} for word in ("Patched", "Updated")]
        volumes.exercise_status(name, *changes)
        claims.exercise_status(
            name, *({"conditions": [{"type": "Tested", "status": "True", **each}]} for each in changes)
        )

"""Manifests for CSI volumes, and playing the part of a driver's attacher."""

import json

from tests.support.pods import thing
from tests.support.waiting import until


def csi_driver(name, **spec):
    return {"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": {"name": name}, "spec": spec}


def volume_and_claim(name, driver, spec=None, mode="ReadWriteOnce", **source):
    """Both are called `name`, and so is the volume's handle."""
    common = {"accessModes": [mode], "storageClassName": ""}
    csi = {"driver": driver, "volumeHandle": name, **source}
    requests = {"requests": {"storage": "1Gi"}}
    return (
        thing("PersistentVolume", name, spec={**common, "capacity": {"storage": "1Gi"}, "csi": csi, **(spec or {})}),
        thing("PersistentVolumeClaim", name, spec={**common, "volumeName": name, "resources": requests}),
    )


def claimed(claim, name="data", **fields):
    return {"name": name, "persistentVolumeClaim": {"claimName": claim, **fields}}


def attachments_of(kubectl, volume):
    found = kubectl.get("volumeattachments")["items"]
    return [each for each in found if each["spec"]["source"].get("persistentVolumeName") == volume]


def answer_attachment(kubectl, volume, **status):
    (attachment,) = until(lambda: attachments_of(kubectl, volume))
    patch = json.dumps({"status": status})
    kubectl(
        "patch", "volumeattachment", attachment["metadata"]["name"], "--subresource=status", "--type=merge", "-p", patch
    )
    return attachment

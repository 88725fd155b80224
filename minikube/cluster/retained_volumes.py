"""Finding the volumes that a user asked to keep, so that a purge or a restore can name those that it deletes."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from minikube.api.errors import MkubeError
from minikube.cluster import control
from minikube.cluster.folder import Folder

if TYPE_CHECKING:
    from minikube.store.protocol import Record


def find(folder: Folder) -> dict[str, str]:
    """Their names, each with how to show it.

    That is every volume's folder but those known to have the policy Delete: a Retain volume's outlives its object.
    """
    if folder.volumes.is_symlink() or not (names := sorted(path.name for path in folder.volumes.glob("*/"))):
        return {}
    known: dict[str, dict[str, str]] = {}
    with suppress(MkubeError):  # Then all are named.
        known = control.ask(folder, "volumes", timeout=5) if control.daemon_pid(folder) else _from_journal(folder)
    return {
        name: f"{name} (claim {claim})" if (claim := known.get(name, {}).get("claim")) else name
        for name in names
        if known.get(name, {}).get("policy") != "Delete"
    }


def summarize(volumes: "Iterable[Record]") -> dict[str, dict[str, str]]:
    specs = {record.key.name: record.object["spec"] for record in volumes}
    return {
        name: {
            "policy": spec.get("persistentVolumeReclaimPolicy", "Retain"),
            "claim": "/".join(filter(None, map(spec.get("claimRef", {}).get, ("namespace", "name")))),
        }
        for name, spec in specs.items()
    }


def _from_journal(folder: Folder) -> dict[str, dict[str, str]]:
    from minikube.api.resources import PERSISTENT_VOLUMES
    from minikube.cluster.snapshots import objects_on_disk

    writes = objects_on_disk(folder.journal)
    return summarize(write.record for write in writes if write.collection == PERSISTENT_VOLUMES.name)

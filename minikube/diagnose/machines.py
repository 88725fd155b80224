"""A machine's disk is full, and who filled it."""

from collections.abc import Mapping
from contextlib import suppress

from minikube.api import volumes
from minikube.api.errors import MkubeError
from minikube.api.meta import controller_of, key_of, uid_on_node
from minikube.api.resource import Key, Object
from minikube.api.resources import PERSISTENT_VOLUMES, PODS
from minikube.client.inspection import DiskUser, Machine
from minikube.diagnose.finding import Finding, Symptom, command
from minikube.diagnose.view import ClusterView, remembered

OTHER_USERS = {
    "images": ("the image cache", "remove images with `mkube image rm`"),
    "snapshots": ("the cluster's snapshots", "remove some with `mkube snapshot rm NAME`"),
}


async def of_server(view: ClusterView) -> list[Finding]:
    """Nothing can be written while its disk is full, so that is part of every answer."""
    own = next((machine for machine in await view.inspect("machines") if machine["is_server"]), None)
    if own and "error" in own:
        view.gaps["the API server's disk"] = own["error"]
    return [await why_short(view, own)] if own and own.get("is_full") else []


async def of_node(view: ClusterView, name: str) -> Machine:
    """Empty for a node that is fake, down or not mkube's."""
    machine = (await _by_node(view)).get(name, {})
    if "error" in machine:
        view.gaps[f"the disk and images of {name}"] = machine["error"]
    return machine


@remembered
async def _by_node(view: ClusterView) -> Mapping[str, Machine]:
    return {name: machine for machine in await view.inspect("machines") for name in machine["nodes"]}


@remembered
async def why_short(view: ClusterView, machine: Machine) -> Finding:
    """For one that lists `disk_users`."""
    users = [user for user in machine["disk_users"] if user["size"] >= 2**20] or machine["disk_users"][:1]
    described = [await _describe(view, machine, user) for user in users]
    name, fix = described[0]
    effect = "nothing can be created" if machine["is_server"] else "its pods cannot start or write"
    how = f"is full, so {effect}" if machine["is_full"] else "is nearly full, so its nodes take no new pods"
    return Finding(
        f"the disk that holds {machine['folder']} {how}; the largest part is {name}",
        fix,
        tuple(f"{user['size'] >> 20:>7,} MiB  {name}" for user, (name, _) in zip(users, described, strict=True)),
        tuple(Symptom("v1", "Node", Key("", node), "is short of disk space") for node in machine["nodes"][:1]),
        origin=repr(machine["nodes"]),
    )


async def _describe(view: ClusterView, machine: Machine, user: DiskUser) -> tuple[str, str]:
    """Its name, and how to free its space."""
    kind, name = user["kind"], user["name"]
    if kind == "others":
        fix = f"remove files from it; `df {machine['folder']}` shows where it is mounted"
        return "everything else on that disk", fix
    with suppress(MkubeError):
        if kind == "pod":
            for pod in await view.where(PODS, _by_uid, name, namespace=""):
                return _pod(pod)
        if kind == "volume" and (volume := await view.get(PERSISTENT_VOLUMES, Key("", name))):
            if (claim := volumes.claim_key(volume)) and volume.get("status", {}).get("phase") == "Bound":
                fix = "remove files from it, or delete the claim"
                return f"persistentvolumeclaim/{claim.name} in {claim.namespace}", fix
            return f"persistentvolume/{name}", "set its reclaim policy to Delete, or remove its folder"
    return OTHER_USERS.get(
        kind, (f"what is left of the {kind} {name}", "if it does not go by itself, remove its folder")
    )


def _pod(pod: Object) -> tuple[str, str]:
    namespace, name = key_of(pod)
    fix = f"delete it with {command(f'delete pod {name}', pod)}"
    if owner := controller_of(pod):
        fix += f", or its {owner['kind']} for good"
    return f"pod/{name} in {namespace}", f"{fix}; an ephemeral-storage limit would have had it evicted in time"


def _by_uid(pod: Object) -> tuple[str]:
    return (uid_on_node(pod),)

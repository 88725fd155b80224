"""Why a container has no image, or not the latest build of it."""

from __future__ import annotations

from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.meta import controller_of, key_of
from minikube.api.resources import REPLICA_SETS
from minikube.diagnose import machines
from minikube.diagnose.finding import Finding, command
from minikube.diagnose.view import ClusterView, remembered
from minikube.images.image import InvalidReference
from minikube.images.outdated import outdated
from minikube.images.reference import DOCKER_HUB, parse

if TYPE_CHECKING:
    from minikube.api.types.core import Container, Pod

ERRORS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


async def why_missing(view: ClusterView, pod: Pod, container: Container, reason: str, message: str) -> Finding:
    image, load = container["image"], "load it with `mkube image load FILE`"
    if reason == "InvalidImageName":
        return Finding(f'"{image}" is not a valid image name', "write it as name:tag, in lower case", (message,))
    machine = await machines.of_node(view, pod["spec"]["nodeName"])
    near = _nearest(image, tuple(machine.get("images", ())))
    hint = f'did you mean "{near}", which is on the machine? If not, ' if near else ""
    if reason == "ErrImageNeverPull":
        cause = f'the image "{image}" is not on the machine, and imagePullPolicy is Never'
        return Finding(cause, f"{hint}{load}, or change the policy")
    evidence = [message.rpartition("ErrImagePull: ")[2], await view.message(pod, "FailedToRetrieveImagePullSecret")]
    fix = f"check the name and the tag; a private image needs imagePullSecrets; or {load}"
    if "cannot reach" in evidence[0]:
        fix = f"check the registry's name, and that this machine can reach it; or {load}"
    return Finding(f'the image "{image}" cannot be pulled', hint + fix, tuple(filter(None, evidence)))


@lru_cache(maxsize=64)
def _nearest(image: str, present: tuple[str, ...]) -> str:
    """Another tag of the same repository, the same tag in another registry, or a name that is spelt nearly alike."""
    try:
        wanted = parse(image)
    except InvalidReference:
        return ""
    others = {_short(name): parse(name) for name in present if name != str(wanted)}
    related = [
        name
        for name, other in others.items()
        if other.repository == wanted.repository
        or (other.path.rpartition("/")[2], other.version) == (wanted.path.rpartition("/")[2], wanted.version)
    ]
    if related:
        return get_close_matches(_short(str(wanted)), related, n=1, cutoff=0)[0]
    # A long tag or registry that they share must not make two names look alike.
    by_path = {other.path.removeprefix("library/"): name for name, other in others.items()}
    close = get_close_matches(wanted.path.removeprefix("library/"), by_path, n=1, cutoff=0.75)
    return by_path[close[0]] if close else ""


def _short(name: str) -> str:
    return name.removeprefix(f"{DOCKER_HUB}/").removeprefix("library/")


async def why_outdated(view: ClusterView, pod: Pod) -> list[Finding]:
    if pods.is_finished(pod) or not (names := outdated(pod, await _local_ids(view, pod["spec"]["nodeName"]))):
        return []
    image = next(each["image"] for each in pods.containers(pod["spec"]) if each["name"] == names[0])
    owner = controller_of(pod)
    if owner and owner["kind"] == "ReplicaSet" and (replica_set := await view.named(REPLICA_SETS, owner["name"], pod)):
        owner = controller_of(replica_set) or owner
    fix = command(f"delete pod {key_of(pod).name}", pod) + ("" if owner else ", and create it again")
    if owner and owner["kind"] in ("Deployment", "StatefulSet", "DaemonSet"):
        fix = command(f"rollout restart {owner['kind'].lower()}/{owner['name']}", pod)
    cause = f'container "{names[0]}" runs an older build of "{image}" than the one on its machine'
    return [Finding(cause, fix, benign=bool(owner and owner["kind"] == "Job"))]


@remembered
async def _local_ids(view: ClusterView, node: str) -> Mapping[str, str]:
    """A tag that has moved in a registry is no fault of the pods that pulled it earlier."""
    machine = await machines.of_node(view, node)
    return {name: id_ for name, id_ in machine.get("images", {}).items() if name not in machine["pulled"]}

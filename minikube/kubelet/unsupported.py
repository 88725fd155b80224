"""What a pod may ask for that mkube's nodes accept but do not act on. Each becomes an event on the pod.

What already draws a Warning when it is written is not repeated here.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from minikube.api import pods

if TYPE_CHECKING:
    from minikube.api.types.core import Container, PodSpec

NO_RESIZE = "a pod is not resized in place: a running container keeps its limits; replace the pod to change them"


def is_resized(old: PodSpec, new: PodSpec) -> bool:
    pairs = zip(pods.containers_and_sidecars(old), pods.containers_and_sidecars(new), strict=True)
    return any(before.get("resources") != after.get("resources") for before, after in pairs)


def unsupported(spec: PodSpec, *, has_cgroups: bool) -> list[str]:
    remarks = [note for container in pods.containers(spec) for note in _of_container(container)]
    if not has_cgroups and pods.limits(spec).keys() & {"cpu", "memory"}:
        remarks.append("CPU and memory limits are not enforced: this machine gives mkube no cgroups")
    return list(dict.fromkeys(remarks))


def _of_container(container: Container) -> Iterator[str]:
    for name in container.get("resources", {}).get("limits", {}):
        if name.startswith("hugepages-"):
            yield f"the limit on {name} is not enforced"
    if any(mount.get("mountPropagation") == "Bidirectional" for mount in container.get("volumeMounts", ())):
        yield "mountPropagation: Bidirectional acts as HostToContainer: a container's mounts stay its own"

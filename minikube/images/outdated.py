"""Which of a pod's containers run an older image than the one that now has its name."""

from collections.abc import Mapping
from contextlib import suppress

from minikube.api.meta import is_deleting
from minikube.api.resource import Object
from minikube.images.image import InvalidReference
from minikube.images.reference import parse


def images_of(pod_spec: Object) -> dict[str, str]:
    """The full name of each container's image."""
    names = {}
    for container in (*pod_spec.get("initContainers", ()), *pod_spec["containers"]):
        with suppress(InvalidReference):
            names[container["name"]] = str(parse(container.get("image", "")))
    return names


def outdated(pod: Object, ids: Mapping[str, str]) -> list[str]:
    """The names of those containers. `ids` is by an image's full name."""
    if is_deleting(pod) or not ids:
        return []
    names, status = images_of(pod["spec"]), pod.get("status", {})
    runs = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    used = ((run["name"], ids.get(names.get(run["name"], "")), run.get("imageID")) for run in runs)
    return [name for name, new, old in used if new and old and new != old]

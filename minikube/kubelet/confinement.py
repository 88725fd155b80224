"""Confinement that a pod may ask for and mkube cannot give. Such a pod must not run without it.

Each is refused at the same step, and with the same reason, as on a Kubernetes node that lacks it: at admission, when
the sandbox is made, or when the container is created.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from minikube.api.errors import MkubeError
from minikube.api.kinds.node import missing_handler
from minikube.api.kinds.pod.annotations import APPARMOR
from minikube.api.meta import annotations_of
from minikube.api.resources import RUNTIME_CLASSES
from minikube.kubelet.references import PodReferences
from minikube.kubelet.state import PodFailure
from minikube.runtime.protocol import Runtime

if TYPE_CHECKING:
    from minikube.api.types.core import Container, Pod, PodSpec

NO_APPARMOR = "AppArmor is not enabled on the host (mkube's nodes never have it)"


def admission_failure(pod: Pod) -> PodFailure | None:
    """An ephemeral container is refused alone, so that it cannot fail the pod when a kubelet restarts."""
    spec = pod["spec"]
    holders = (spec, *spec.get("initContainers", ()), *spec["containers"])
    annotated = (value != "unconfined" for key, value in annotations_of(pod).items() if key.startswith(APPARMOR))
    if any(map(_asks_for_apparmor, holders)) or any(annotated):
        return PodFailure("AppArmor", f"Cannot enforce AppArmor: {NO_APPARMOR}")
    return None


async def check_sandbox(spec: PodSpec, references: PodReferences) -> None:
    if spec.get("resourceClaims"):
        raise MkubeError("can't prepare `spec.resourceClaims`, runtime does not support dynamic resource allocation")
    if name := spec.get("runtimeClassName"):
        if (runtime_class := await references.follow(RUNTIME_CLASSES, name)) is None:
            raise MkubeError(f'runtimeclass.node.k8s.io "{name}" not found')
        if problem := missing_handler(runtime_class["handler"]):
            raise MkubeError(f"failed to get sandbox runtime: {problem}")


def first_host_id(pod: Pod, runtime: Runtime) -> int:
    """Where the ids of the pod's own user namespace begin, or 0 if it asks for none."""
    if pod["spec"].get("hostUsers", True):
        return 0
    try:
        return runtime.reserve_ids(pod["metadata"]["uid"])
    except MkubeError as error:
        raise MkubeError(f"can't set `spec.hostUsers: false`, {error}") from error


def check_container(spec: PodSpec, container: Container) -> None:
    if _asks_for_apparmor(container):
        raise MkubeError(f"apparmor is not supported: {NO_APPARMOR}")
    own = container.get("securityContext", {})
    seccomp = own.get("seccompProfile") or spec.get("securityContext", {}).get("seccompProfile", {})
    if seccomp.get("type") == "Localhost" and not own.get("privileged"):  # No profile applies to a privileged one.
        name = seccomp.get("localhostProfile")
        raise MkubeError(f'cannot load seccomp profile "{name}": mkube does not support Localhost profiles')


def _asks_for_apparmor(holder: PodSpec | Container) -> bool:
    return holder.get("securityContext", {}).get("appArmorProfile", {}).get("type", "Unconfined") != "Unconfined"

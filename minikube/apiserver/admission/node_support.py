"""Warnings that a pod will not start, where the kind's own rules cannot tell from the object alone."""

from minikube.api.kinds.node import missing_handler
from minikube.api.kinds.pod.warnings import security_warnings
from minikube.api.resources import RUNTIME_CLASSES
from minikube.apiserver.admission.request import Request, find
from minikube.apiserver.admission.templates import pod_in
from minikube.store.protocol import Store


def warn(request: Request, store: Store) -> None:
    if not request.options.wants_warnings or (pod := pod_in(request)) is None:
        return
    spec = pod["spec"]
    if request.subresource == "ephemeralcontainers":
        existing = {container["name"] for container in request.old["spec"].get("ephemeralContainers", ())}
        for container in spec.each("ephemeralContainers"):
            if container.get("name") not in existing:
                request.warnings += security_warnings(container)
    elif not request.subresource and (name := spec.get("runtimeClassName")):
        runtime_class = find(store, RUNTIME_CLASSES, name)
        if runtime_class and (problem := missing_handler(runtime_class["handler"])):
            request.warnings.append(f"{spec['runtimeClassName'].path}: {problem}, so the pod will not start")

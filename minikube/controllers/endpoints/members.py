"""The pods that a Service selects, and the Services that a pod's change affects."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.meta import is_deleting, key_of, labels_of
from minikube.api.resource import Key
from minikube.client.informer import Informer, by_label
from minikube.client.pacing import compute

if TYPE_CHECKING:
    from minikube.api.types.core import ObjectReference, Pod, Service
    from minikube.api.types.discovery import EndpointPort


def selector_of(service: Service) -> dict[str, str]:
    """Empty if the Service's endpoints are not managed here."""
    spec = service["spec"]
    return {} if spec.get("type") == "ExternalName" else spec.get("selector") or {}


def by_selector(service: Service) -> list[tuple[str, str, str]]:
    """Under one of its labels, which every pod that it selects must have."""
    selector = selector_of(service)
    return [(service["metadata"]["namespace"], *max(selector.items()))] if selector else []


def affected_services(services: Informer[Service], old: Pod | None, new: Pod | None) -> Iterator[Key]:
    if _endpoint_fields(old) == _endpoint_fields(new):
        return
    for pod in filter(None, (old, new)):
        for label in by_label(pod):
            for service in services.index(by_selector)[label]:
                if selector_of(service).items() <= labels_of(pod).items():
                    yield key_of(service)


async def selected(service: Service, all_pods: Informer[Pod]) -> list[Pod]:
    """Those that have an address and have not finished, in the order of their addresses."""
    namespace, selector = service["metadata"]["namespace"], selector_of(service).items()
    fewest = min((all_pods.index(by_label)[namespace, *label] for label in selector), key=len, default=())
    likely = list(fewest)
    found = (pod for pod in likely if selector <= labels_of(pod).items() and _has_address(pod))
    return await compute(len(likely), partial(sorted, found, key=lambda pod: (pod["status"]["podIP"], key_of(pod))))


def ports_of(service: Service, pod: Pod) -> list[EndpointPort]:
    """The Service's ports as this pod serves them. A name that the pod does not have is left out."""
    ports = []
    for wanted in service["spec"].get("ports") or ():
        protocol = wanted.get("protocol", "TCP")
        if number := pods.find_port(pod["spec"], wanted.get("targetPort", wanted["port"]), protocol):
            port: EndpointPort = {"name": wanted.get("name", ""), "protocol": protocol, "port": number}
            if "appProtocol" in wanted:
                port["appProtocol"] = wanted["appProtocol"]
            ports.append(port)
    return ports


def hostname_in(service: Service, pod: Pod) -> str:
    return pod["spec"].get("hostname", "") if pod["spec"].get("subdomain") == service["metadata"]["name"] else ""


def reference(pod: Pod) -> ObjectReference:
    metadata = pod["metadata"]
    return {"kind": "Pod", "namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]}


def inherited_labels(service: Service) -> dict[str, str]:
    headless = {"service.kubernetes.io/headless": ""} if service["spec"].get("clusterIP") == "None" else {}
    return {**labels_of(service), **headless}


def _has_address(pod: Pod) -> bool:
    return bool(pod.get("status", {}).get("podIP")) and not pods.is_finished(pod)


def _endpoint_fields(pod: Pod | None) -> object:
    if pod is None or not _has_address(pod):
        return None
    return labels_of(pod), pod["status"]["podIP"], pods.is_ready(pod), is_deleting(pod)

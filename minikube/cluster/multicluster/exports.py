"""What a cluster tells others about an exported Service, and how several exports of one name become one import."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from ipaddress import IPv4Address
from typing import NamedTuple, TypedDict

from minikube.api.address_plan import LINK_RANGE
from minikube.api.resource import Object
from minikube.network.addresses import is_real

# The properties that the oldest export decides, with the reason of a conflict over each.
CONFLICT_REASONS = {
    "type": "TypeConflict",
    "sessionAffinity": "SessionAffinityConflict",
    "sessionAffinityConfig": "SessionAffinityConfigConflict",
    "exportedLabels": "LabelsConflict",
    "exportedAnnotations": "AnnotationsConflict",
}


class Export(TypedDict):
    created: str
    properties: Object
    ports: list[Object]
    slices: dict[str, Object]  # The ports and endpoints of each EndpointSlice, by its name.


class Target(NamedTuple):
    address: str
    protocol: str
    port: int


class Verdict(NamedTuple):
    """One condition of a ServiceExport."""

    holds: bool
    reason: str
    message: str


def validity(service: Object | None) -> Verdict:
    if service is None:
        return Verdict(False, "NoService", "there is no Service of this name in this namespace")
    if service["spec"].get("type") == "ExternalName":
        return Verdict(False, "InvalidServiceType", "a Service of type ExternalName cannot be exported")
    return Verdict(True, "Valid", "the Service can be exported")


def describe(export: Object, service: Object, slices: Iterable[Object], is_local: Callable[[str], bool]) -> Export:
    """`is_local` says whether a node is on this machine. A link reaches no others."""

    def crosses(endpoint: Object) -> bool:
        address, node = endpoint["addresses"][0], endpoint.get("nodeName")
        # An imported address is left out, or a link would lead on to a third cluster.
        return is_real(address) and IPv4Address(address) not in LINK_RANGE and (not node or is_local(node))

    spec = service["spec"]
    return {
        "created": export["metadata"]["creationTimestamp"],
        "properties": {
            "type": "Headless" if spec.get("clusterIP") == "None" else "ClusterSetIP",
            **pick(spec, "sessionAffinity", "sessionAffinityConfig"),
            **pick(export.get("spec", {}), "exportedLabels", "exportedAnnotations"),
        },
        "ports": [pick(port, "name", "protocol", "appProtocol", "port") for port in spec.get("ports") or ()],
        "slices": {
            each["metadata"]["name"]: {
                "ports": [port for port in each.get("ports") or () if port.get("port")],
                "endpoints": [
                    pick(endpoint, "addresses", "conditions", "hostname")
                    for endpoint in each.get("endpoints") or ()
                    if crosses(endpoint)
                ],
            }
            for each in slices
            if each["addressType"] == "IPv4"
        },
    }


def targets(export: Export) -> Iterator[Target]:
    for each in export["slices"].values():
        for endpoint in each["endpoints"]:
            yield from (Target(endpoint["addresses"][0], port["protocol"], port["port"]) for port in each["ports"])


class Merged(NamedTuple):
    properties: Object
    ports: list[Object]
    conflict: Verdict


def merge(exports: Mapping[str, Export]) -> Merged:
    """`exports` is by cluster. The ports are their union; where they disagree, the oldest export wins."""
    order = sorted(exports, key=lambda cluster: (exports[cluster]["created"], cluster))
    oldest, ports, disputed = exports[order[0]], list[Object](), dict[str, str]()
    for export in (exports[cluster] for cluster in order):
        ports += [port for port in export["ports"] if not any(_clash(port, taken) for taken in ports)]
        if any(port not in export["ports"] for port in ports) or len(export["ports"]) != len(oldest["ports"]):
            disputed["ports"] = "PortConflict"
        for name, reason in CONFLICT_REASONS.items():
            if export["properties"].get(name) != oldest["properties"].get(name):
                disputed[name] = reason
    conflict = Verdict(False, "NoConflicts", "the exports of this Service agree")
    if disputed:
        message = (
            f'the exports differ in {", ".join(disputed)}; the oldest, in the cluster "{order[0]}", takes precedence'
        )
        conflict = Verdict(True, ",".join(disputed.values()), message)
    return Merged(oldest["properties"], ports, conflict)


def pick(fields: Object, *names: str) -> Object:
    return {name: fields[name] for name in names if fields.get(name)}


def _clash(one: Object, other: Object) -> bool:
    """A port with no name must be a Service's only one."""
    names = one.get("name"), other.get("name")
    return not all(names) or names[0] == names[1] or pick(one, "protocol", "port") == pick(other, "protocol", "port")

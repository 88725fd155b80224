"""What a Node's status says about its kubelet."""

from minikube.api.resource import Object

KUBELET_PORT = 10250
MKUBE_RUNTIME = "mkube://"


def port_of(node: Object) -> int:
    """0 if it serves no API, as with a fake node."""
    return int(node.get("status", {}).get("daemonEndpoints", {}).get("kubeletEndpoint", {}).get("Port", 0))


def addresses_of(node: Object, *types: str) -> list[str]:
    """Those of the given types, in that order."""
    listed = node.get("status", {}).get("addresses") or ()
    return [entry["address"] for type_ in types for entry in listed if entry["type"] == type_]


def is_external(node: Object) -> bool:
    """Whether another kubelet than mkube's runs it. Such a node is outside mkube's pod network."""
    runtime = node.get("status", {}).get("nodeInfo", {}).get("containerRuntimeVersion", "")
    return bool(runtime and port_of(node)) and not runtime.startswith(MKUBE_RUNTIME)

"""The names and addresses that linked clusters use, by the Multi-Cluster Services API (KEP-1645)."""

import hashlib
from ipaddress import IPv4Network

from minikube.api.address_plan import LINK_RANGE
from minikube.api.resource import Key, Object, Resource

GROUP = "multicluster.x-k8s.io"
SERVICE_EXPORTS = Resource[Object](f"{GROUP}/v1alpha1", "serviceexports", "ServiceExport", True, ("svcex", "svcexport"))
SERVICE_IMPORTS = Resource[Object](f"{GROUP}/v1alpha1", "serviceimports", "ServiceImport", True, ("svcim", "svcimport"))

IMPORT_NAME_LABEL = "multicluster.kubernetes.io/service-name"
SOURCE_CLUSTER_LABEL = "multicluster.kubernetes.io/source-cluster"
API_DOMAIN = "api.mkube.internal"

ENDPOINT_RANGE, API_RANGE = LINK_RANGE.subnets()
# The source of what linked clusters send. It is outside the pod range, so no policy for this cluster's pods admits it.
LINK_SOURCE = str(ENDPOINT_RANGE[1])


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def address_in(network: IPv4Network, *parts: object) -> str:
    """Always the same for the same `parts`, so that it outlives a restart with nothing stored."""
    return str(network[2 + int(digest(*parts), 16) % (network.num_addresses - 3)])


def api_host(cluster: str) -> str:
    return f"{cluster}.{API_DOMAIN}"


def api_address(cluster: str) -> str:
    return address_in(API_RANGE, cluster)


def derived_key(service_import: Key) -> Key:
    """The Service that holds an import's cluster-set IP, and that the proxy and DNS read."""
    return Key(service_import.namespace, f"derived-{digest(service_import.name)}")

"""The kinds of v1, the core group."""

from minikube.api import resources
from minikube.api.kinds.columns import NAME, Column
from minikube.api.kinds.core import (
    configuration,
    endpoints,
    events,
    limits,
    namespaces,
    nodes,
    pods,
    replication,
    services,
    storage,
)
from minikube.api.kinds.rules import Rules
from minikube.api.meta import condition_of, is_true

COMPONENT_STATUS = Rules(
    resources.COMPONENT_STATUSES,
    columns=(
        NAME,
        Column("Status", lambda component: "Healthy" if is_true({"status": component}, "Healthy") else "Unhealthy"),
        Column("Message", lambda component: (condition_of({"status": component}, "Healthy") or {}).get("message", "")),
        Column("Error", lambda component: (condition_of({"status": component}, "Healthy") or {}).get("error", "")),
    ),
)

RULES = (
    Rules(resources.BINDINGS),
    COMPONENT_STATUS,
    configuration.CONFIG_MAP,
    configuration.SECRET,
    configuration.SERVICE_ACCOUNT,
    endpoints.ENDPOINTS,
    events.EVENT,
    limits.LIMIT_RANGE,
    limits.RESOURCE_QUOTA,
    namespaces.NAMESPACE,
    nodes.NODE,
    pods.POD,
    pods.POD_TEMPLATE,
    replication.REPLICATION_CONTROLLER,
    services.SERVICE,
    storage.PERSISTENT_VOLUME,
    storage.PERSISTENT_VOLUME_CLAIM,
)

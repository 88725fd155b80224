"""What `describe` says of each kind, in kubectl's layout."""

from collections.abc import Callable

from minikube.api.resource import Object
from minikube.cli.kube.descriptions import configuration, generic, networking, nodes, pods, storage, workloads
from minikube.cli.kube.descriptions.layout import Lines
from minikube.cli.kube.session import ApiSession

Describer = Callable[[ApiSession, Object], Lines]

BY_RESOURCE: dict[str, Describer] = {
    "configmaps": configuration.config_map,
    "cronjobs.batch": workloads.cron_job,
    "daemonsets.apps": workloads.daemon_set,
    "deployments.apps": workloads.deployment,
    "ingresses.networking.k8s.io": networking.ingress,
    "jobs.batch": workloads.job,
    "namespaces": configuration.namespace,
    "nodes": nodes.node,
    "persistentvolumeclaims": storage.claim,
    "persistentvolumes": storage.volume,
    "pods": pods.pod,
    "replicasets.apps": workloads.replica_set,
    "secrets": configuration.secret,
    "services": networking.service,
    "statefulsets.apps": workloads.stateful_set,
}


def describer_for(resource_name: str) -> Describer:
    return BY_RESOURCE.get(resource_name, generic.anything)

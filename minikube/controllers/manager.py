"""The controller manager: every controller under its Kubernetes name, each restarted if it crashes."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from minikube.api.errors import MkubeError
from minikube.api.resources import PERSISTENT_VOLUMES, REPLICA_SETS, REPLICATION_CONTROLLERS
from minikube.client.context import Context
from minikube.client.protocol import Client
from minikube.client.tasks import keep_running
from minikube.controllers import disruption, garbage, namespaces, node_cidrs, pod_collection, quota
from minikube.controllers.accounts import defaults, roles, tokens
from minikube.controllers.autoscaler import controller as autoscaler
from minikube.controllers.endpoints import legacy, mirror, slices
from minikube.controllers.nodes import eviction, lifecycle
from minikube.controllers.storage import binder, ephemeral, protection, provisioner
from minikube.controllers.workloads import replica_set
from minikube.controllers.workloads.cron_job import controller as cron_job
from minikube.controllers.workloads.daemon_set import controller as daemon_set
from minikube.controllers.workloads.deployment import controller as deployment
from minikube.controllers.workloads.job import controller as job
from minikube.controllers.workloads.job import expiry
from minikube.controllers.workloads.stateful_set import controller as stateful_set

Controller = Callable[[Context], Awaitable[None]]

# Events come from the controller's name, but for these.
EVENT_SOURCES = {
    "horizontal-pod-autoscaler-controller": "horizontal-pod-autoscaler",
    "persistentvolume-binder-controller": "persistentvolume-controller",
    "replicationcontroller-controller": "replication-controller",
    "endpointslice-controller": "endpoint-slice-controller",
    "endpoints-controller": "endpoint-controller",
    "node-lifecycle-controller": "node-controller",
    "persistentvolume-attach-detach-controller": "attachdetach-controller",
}
# A controller writes as the ServiceAccount of its name in kube-system, but for these, as on Kubernetes.
SERVICE_ACCOUNTS = {
    "replicationcontroller-controller": "replication-controller",
    "daemonset-controller": "daemon-set-controller",
    "horizontal-pod-autoscaler-controller": "horizontal-pod-autoscaler",
    "garbage-collector-controller": "generic-garbage-collector",
    "endpoints-controller": "endpoint-controller",
    "endpointslice-mirroring-controller": "endpointslicemirroring-controller",
    "node-ipam-controller": "node-controller",
    "node-lifecycle-controller": "node-controller",
    "taint-eviction-controller": "node-controller",
    "serviceaccount-controller": "service-account-controller",
    "root-ca-certificate-publisher-controller": "root-ca-cert-publisher",
    "pod-garbage-collector-controller": "pod-garbage-collector",
    "persistentvolume-binder-controller": "persistent-volume-binder",
    "persistentvolume-attach-detach-controller": "attachdetach-controller",
    "persistentvolume-protection-controller": "pv-protection-controller",
    "persistentvolumeclaim-protection-controller": "pvc-protection-controller",
}


@dataclass(frozen=True)
class Settings:
    disabled: tuple[str, ...] = ()
    volumes_folder: Path | None = None  # Where the default class keeps its volumes. Without it, none is provisioned.
    machine: str = ""  # Where that folder is, if the control plane runs on several machines.
    ca_bundle: str = ""  # PEM, for each namespace's kube-root-ca.crt.
    node_grace_seconds: float = 12  # How long a node may be silent before it is NotReady.

    def __post_init__(self) -> None:
        check_names(self.disabled)


def check_names(names: Iterable[str], *others: str) -> None:
    """`others` are accepted besides the controllers here."""
    for name in names:
        if name not in others and _full_name(name) not in (known := controllers(Settings())):
            choices = ", ".join(sorted(each.removesuffix("-controller") for each in (*known, *others)))
            raise MkubeError(f'there is no controller named "{name}"; choose from {choices}')


def controllers(settings: Settings) -> dict[str, Controller]:
    return {
        "replicaset-controller": partial(replica_set.run, resource=REPLICA_SETS),
        "replicationcontroller-controller": partial(replica_set.run, resource=REPLICATION_CONTROLLERS),
        "deployment-controller": deployment.run,
        "statefulset-controller": stateful_set.run,
        "daemonset-controller": daemon_set.run,
        "job-controller": job.run,
        "ttl-after-finished-controller": expiry.run,
        "cronjob-controller": cron_job.run,
        "horizontal-pod-autoscaler-controller": autoscaler.run,
        "garbage-collector-controller": garbage.run,
        "endpointslice-controller": slices.run,
        "endpoints-controller": legacy.run,
        "endpointslice-mirroring-controller": mirror.run,
        "node-ipam-controller": node_cidrs.run,
        "namespace-controller": namespaces.run,
        "serviceaccount-controller": defaults.keep_service_account,
        "serviceaccount-token-controller": partial(tokens.run, ca_bundle=settings.ca_bundle),
        "root-ca-certificate-publisher-controller": partial(defaults.publish_root_ca, ca_bundle=settings.ca_bundle),
        "node-lifecycle-controller": partial(lifecycle.run, grace_seconds=settings.node_grace_seconds),
        "taint-eviction-controller": eviction.run,
        "pod-garbage-collector-controller": partial(pod_collection.run, grace_seconds=settings.node_grace_seconds),
        "disruption-controller": disruption.run,
        "resourcequota-controller": quota.run,
        "clusterrole-aggregation-controller": roles.run,
        "persistentvolume-binder-controller": binder.run,
        "persistentvolume-attach-detach-controller": _attach_and_detach,
        "persistentvolume-protection-controller": protection.protect_volumes,
        "persistentvolumeclaim-protection-controller": protection.protect_claims,
        "volumeattributesclass-protection-controller": protection.protect_attributes_classes,
        "ephemeral-volume-controller": ephemeral.run,
        "local-path-provisioner-controller": partial(
            provisioner.run, folder=settings.volumes_folder, machine=settings.machine
        ),
    }


def user_of(controller: str) -> str:
    if controller == "serviceaccount-token-controller":
        return "system:kube-controller-manager"
    return f"system:serviceaccount:kube-system:{SERVICE_ACCOUNTS.get(controller, controller)}"


async def run(context: Context, settings: Settings, client_as: Callable[[str], Client] | None = None) -> None:
    """`client_as` gives a client that writes as a user. Without it, every controller writes as the context's."""
    disabled = set(map(_full_name, settings.disabled))
    async with asyncio.TaskGroup() as tasks:
        for name, controller in controllers(settings).items():
            if name not in disabled:
                named = context.named(EVENT_SOURCES.get(name, name))
                if client_as:
                    named = named.with_client(client_as(user_of(name)))
                tasks.create_task(keep_running(name, partial(controller, named)))


async def _attach_and_detach(context: Context) -> None:
    """It starts with the first CSI volume, since it looks at every change to a pod or a node."""
    volumes, needed = await context.informer(PERSISTENT_VOLUMES), asyncio.Event()
    with volumes.subscription(lambda _, new: needed.set() if new and "csi" in new["spec"] else None):
        await needed.wait()
    from minikube.controllers.storage import attachments

    await attachments.run(context)


def _full_name(name: str) -> str:
    return f"{name.removesuffix('-controller')}-controller"

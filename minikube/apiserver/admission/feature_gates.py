"""Fields whose feature gates are off in Kubernetes 1.34. It drops them silently; mkube adds a Warning."""

from collections.abc import Iterator

from minikube.api.resources import PERSISTENT_VOLUME_CLAIMS
from minikube.api.validation.field import Field
from minikube.apiserver.admission.request import Request
from minikube.apiserver.admission.templates import pod_in
from minikube.store.protocol import Store

IN_DEVICE_CLAIM = {
    "requests.*.exactly.capacity": "DRAConsumableCapacity",
    "requests.*.firstAvailable.*.capacity": "DRAConsumableCapacity",
    "constraints.*.distinctAttribute": "DRAConsumableCapacity",
}
# By collection, each path and its gate. A star stands for every item of a list or map.
GATED = {
    "statefulsets.apps": {"spec.updateStrategy.rollingUpdate.maxUnavailable": "MaxUnavailableStatefulSet"},
    "horizontalpodautoscalers.autoscaling": {
        "spec.behavior.scaleUp.tolerance": "HPAConfigurableTolerance",
        "spec.behavior.scaleDown.tolerance": "HPAConfigurableTolerance",
    },
    "leases.coordination.k8s.io": {
        "spec.strategy": "CoordinatedLeaderElection",
        "spec.preferredHolder": "CoordinatedLeaderElection",
    },
    "csidrivers.storage.k8s.io": {"spec.nodeAllocatableUpdatePeriodSeconds": "MutableCSINodeAllocatableCount"},
    "nodes": {"spec.configSource": "DynamicKubeletConfig", "status.config": "DynamicKubeletConfig"},
    "deviceclasses.resource.k8s.io": {"spec.extendedResourceName": "DRAExtendedResource"},
    "resourceclaims.resource.k8s.io": {f"spec.devices.{path}": gate for path, gate in IN_DEVICE_CLAIM.items()},
    "resourceclaimtemplates.resource.k8s.io": {
        f"spec.spec.devices.{path}": gate for path, gate in IN_DEVICE_CLAIM.items()
    },
    "resourceslices.resource.k8s.io": {
        "spec.perDeviceNodeSelection": "DRAPartitionableDevices",
        "spec.sharedCounters": "DRAPartitionableDevices",
        "spec.devices.*.consumesCounters": "DRAPartitionableDevices",
        "spec.devices.*.nodeName": "DRAPartitionableDevices",
        "spec.devices.*.nodeSelector": "DRAPartitionableDevices",
        "spec.devices.*.allNodes": "DRAPartitionableDevices",
        "spec.devices.*.taints": "DRADeviceTaints",
        "spec.devices.*.bindsToNode": "DRADeviceBindingConditions",
        "spec.devices.*.bindingConditions": "DRADeviceBindingConditions",
        "spec.devices.*.bindingFailureConditions": "DRADeviceBindingConditions",
        "spec.devices.*.allowMultipleAllocations": "DRAConsumableCapacity",
        "spec.devices.*.capacity.*.requestPolicy": "DRAConsumableCapacity",
    },
}
# Where `_gated_in_pod` has anything to look at.
IN_VOLUME, IN_PROJECTION = {"image", "projected"}, {"clusterTrustBundle", "podCertificate"}
IN_CONTAINER = {"restartPolicy", "restartPolicyRules", "lifecycle", "env"}


def drop_disabled_fields(request: Request, _store: Store) -> None:
    # From the end, so that the indexes of earlier list items stay valid.
    for field, gate in reversed(list(_gated(request))):
        _drop(field)
        request.warnings.append(f"{field.path}: dropped, as Kubernetes does while the feature gate {gate} is off")


def _drop(field: Field) -> None:
    assert field.parent is not None
    del field.parent.value[field.name]
    if field.parent.value == []:
        _drop(field.parent)


def _gated(request: Request) -> Iterator[tuple[Field, str]]:
    if request.resource.name in GATED and request.object:
        for path, gate in GATED[request.resource.name].items():
            for field in _fields_at(Field(request.object), path):
                yield field, gate
    if request.writes(PERSISTENT_VOLUME_CLAIMS):
        source = Field(request.object)["spec"]["dataSourceRef"]
        if source.get("namespace"):
            yield source, "CrossNamespaceVolumeDataSource"
    if pod := pod_in(request):
        yield from _gated_in_pod(pod["spec"])


def _fields_at(root: Field, path: str) -> list[Field]:
    found = [root]
    for step in path.split("."):
        found = [child for field in found for child in (_items(field) if step == "*" else field.present(step))]
    return found


def _items(field: Field) -> list[Field]:
    return [item for _, item in field.entries()] if isinstance(field.value, dict) else list(field)


def _gated_in_pod(spec: Field) -> Iterator[tuple[Field, str]]:
    if "hostnameOverride" in spec:
        yield spec["hostnameOverride"], "HostnameOverride"
    images = set()
    for volume in spec.each_with("volumes", IN_VOLUME):
        if "image" in volume:
            images.add(volume.get("name"))
            yield volume, "ImageVolume"
        for source in volume["projected"].each_with("sources", IN_PROJECTION):
            if "clusterTrustBundle" in source:
                yield source["clusterTrustBundle"], "ClusterTrustBundleProjection"
            if "podCertificate" in source:
                yield source["podCertificate"], "PodCertificateRequest"
    for role in ("initContainers", "containers", "ephemeralContainers"):
        for container in spec.each(role) if images else spec.each_with(role, IN_CONTAINER):
            is_sidecar = role == "initContainers" and container.get("restartPolicy") == "Always"
            for field in container.present("restartPolicyRules", *(() if is_sidecar else ("restartPolicy",))):
                yield field, "ContainerRestartRules"
            if "stopSignal" in container.get("lifecycle", ()):
                lifecycle = container["lifecycle"]
                yield lifecycle["stopSignal"] if len(lifecycle.value) > 1 else lifecycle, "ContainerStopSignals"
            for variable in container.each("env"):
                if "fileKeyRef" in variable.get("valueFrom", ()):
                    yield variable["valueFrom"]["fileKeyRef"], "EnvFiles"
            for mount in container.each("volumeMounts") if images else ():
                if mount.get("name") in images:
                    yield mount, "ImageVolume"

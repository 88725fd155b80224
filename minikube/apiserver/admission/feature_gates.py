"""Fields whose feature gates are off in Kubernetes 1.34. It drops them in silence; mkube drops them and says so."""

from collections.abc import Iterator

from minikube.api.kinds.field import Field
from minikube.apiserver.admission.request import Request
from minikube.apiserver.admission.templates import pod_in
from minikube.store.protocol import Store


def drop_disabled_fields(request: Request, _store: Store) -> None:
    for holder, name, gate in list(_gated(request)):
        del holder.value[name]
        request.warnings.append(
            f"{holder[name].path}: dropped, as Kubernetes does while the feature gate {gate} is off"
        )


def _gated(request: Request) -> Iterator[tuple[Field, str, str]]:
    if request.resource.name == "statefulsets.apps":
        rolling = Field(request.object)["spec"]["updateStrategy"]["rollingUpdate"]
        if "maxUnavailable" in rolling:
            yield rolling, "maxUnavailable", "MaxUnavailableStatefulSet"
    elif request.resource.name == "horizontalpodautoscalers.autoscaling":
        for rules in Field(request.object)["spec"]["behavior"].present("scaleUp", "scaleDown"):
            if "tolerance" in rules:
                yield rules, "tolerance", "HPAConfigurableTolerance"
    if pod := pod_in(request):
        yield from _gated_in_pod(pod["spec"])


def _gated_in_pod(spec: Field) -> Iterator[tuple[Field, str, str]]:
    if "hostnameOverride" in spec:
        yield spec, "hostnameOverride", "HostnameOverride"
    for container in (*spec.each("initContainers"), *spec.each("containers"), *spec.each("ephemeralContainers")):
        if "restartPolicyRules" in container:
            yield container, "restartPolicyRules", "ContainerRestartRules"
        if "stopSignal" in container.get("lifecycle", ()):
            yield container["lifecycle"], "stopSignal", "ContainerStopSignals"
        for variable in container.each("env"):
            if "fileKeyRef" in variable.get("valueFrom", ()):
                yield variable["valueFrom"], "fileKeyRef", "EnvFiles"
    for volume in spec.each("volumes"):
        if "image" in volume:
            yield volume, "image", "ImageVolume"
        for source in volume["projected"].each("sources"):
            if "clusterTrustBundle" in source:
                yield source, "clusterTrustBundle", "ClusterTrustBundleProjection"
            if "podCertificate" in source:
                yield source, "podCertificate", "PodCertificateRequest"

"""Where a pod may run."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.core.references import ObjectReference
from minikube.api.types.markers import POINTER, REQUIRED, Int64, OneOf, Time, atomic
from minikube.api.types.meta import LabelSelector, ObjectMeta


class NodeSelectorRequirement(TypedDict, total=False):
    key: Annotated[str, 1, REQUIRED]
    operator: Annotated[str, 2, REQUIRED, OneOf("DoesNotExist Exists Gt In Lt NotIn")]
    values: Annotated[list[str], 3]


@atomic
class NodeSelectorTerm(TypedDict, total=False):
    matchExpressions: Annotated[list[NodeSelectorRequirement], 1]
    matchFields: Annotated[list[NodeSelectorRequirement], 2]


@atomic
class NodeSelector(TypedDict, total=False):
    nodeSelectorTerms: Annotated[list[NodeSelectorTerm], 1, REQUIRED]


class PreferredSchedulingTerm(TypedDict, total=False):
    weight: Annotated[int, 1, REQUIRED]
    preference: Annotated[NodeSelectorTerm, 2, REQUIRED]


class NodeAffinity(TypedDict, total=False):
    requiredDuringSchedulingIgnoredDuringExecution: Annotated[NodeSelector, 1, POINTER]
    preferredDuringSchedulingIgnoredDuringExecution: Annotated[list[PreferredSchedulingTerm], 2]


class PodAffinityTerm(TypedDict, total=False):
    labelSelector: Annotated[LabelSelector, 1, POINTER]
    namespaces: Annotated[list[str], 2]
    topologyKey: Annotated[str, 3, REQUIRED]
    namespaceSelector: Annotated[LabelSelector, 4, POINTER]
    matchLabelKeys: Annotated[list[str], 5]
    mismatchLabelKeys: Annotated[list[str], 6]


class WeightedPodAffinityTerm(TypedDict, total=False):
    weight: Annotated[int, 1, REQUIRED]
    podAffinityTerm: Annotated[PodAffinityTerm, 2, REQUIRED]


class PodAffinity(TypedDict, total=False):
    requiredDuringSchedulingIgnoredDuringExecution: Annotated[list[PodAffinityTerm], 1]
    preferredDuringSchedulingIgnoredDuringExecution: Annotated[list[WeightedPodAffinityTerm], 2]


class PodAntiAffinity(TypedDict, total=False):
    requiredDuringSchedulingIgnoredDuringExecution: Annotated[list[PodAffinityTerm], 1]
    preferredDuringSchedulingIgnoredDuringExecution: Annotated[list[WeightedPodAffinityTerm], 2]


class Affinity(TypedDict, total=False):
    nodeAffinity: Annotated[NodeAffinity, 1, POINTER]
    podAffinity: Annotated[PodAffinity, 2, POINTER]
    podAntiAffinity: Annotated[PodAntiAffinity, 3, POINTER]


class Toleration(TypedDict, total=False):
    key: Annotated[str, 1]
    operator: Annotated[str, 2, OneOf("Equal Exists")]
    value: Annotated[str, 3]
    effect: Annotated[str, 4, OneOf("NoExecute NoSchedule PreferNoSchedule")]
    tolerationSeconds: Annotated[Int64, 5, POINTER]


class Taint(TypedDict, total=False):
    key: Annotated[str, 1, REQUIRED]
    value: Annotated[str, 2]
    effect: Annotated[str, 3, REQUIRED, OneOf("NoExecute NoSchedule PreferNoSchedule")]
    timeAdded: Annotated[Time, 4, POINTER]


class TopologySpreadConstraint(TypedDict, total=False):
    maxSkew: Annotated[int, 1, REQUIRED]
    topologyKey: Annotated[str, 2, REQUIRED]
    whenUnsatisfiable: Annotated[str, 3, REQUIRED, OneOf("DoNotSchedule ScheduleAnyway")]
    labelSelector: Annotated[LabelSelector, 4, POINTER]
    minDomains: Annotated[int, 5, POINTER]
    nodeAffinityPolicy: Annotated[str, 6, POINTER, OneOf("Honor Ignore")]
    nodeTaintsPolicy: Annotated[str, 7, POINTER, OneOf("Honor Ignore")]
    matchLabelKeys: Annotated[list[str], 8]


class TopologySelectorLabelRequirement(TypedDict, total=False):
    key: Annotated[str, 1, REQUIRED]
    values: Annotated[list[str], 2, REQUIRED]


@atomic
class TopologySelectorTerm(TypedDict, total=False):
    matchLabelExpressions: Annotated[list[TopologySelectorLabelRequirement], 1]


class Binding(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    target: Annotated[ObjectReference, 2, REQUIRED]

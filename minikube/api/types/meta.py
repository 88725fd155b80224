"""What objects of every kind share, and the bodies that belong to no resource."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.markers import MERGE, POINTER, REQUIRED, SET, Int64, MergeBy, RawObject, Time, atomic


@atomic
class OwnerReference(TypedDict, total=False):
    apiVersion: Annotated[str, 5, REQUIRED]
    kind: Annotated[str, 1, REQUIRED]
    name: Annotated[str, 3, REQUIRED]
    uid: Annotated[str, 4, REQUIRED]
    controller: Annotated[bool, 6, POINTER]
    blockOwnerDeletion: Annotated[bool, 7, POINTER]


class ManagedFieldsEntry(TypedDict, total=False):
    manager: Annotated[str, 1]
    operation: Annotated[str, 2]
    apiVersion: Annotated[str, 3]
    time: Annotated[Time, 4, POINTER]
    fieldsType: Annotated[str, 6]
    fieldsV1: Annotated[RawObject, 7, POINTER]
    subresource: Annotated[str, 8]


class ObjectMeta(TypedDict, total=False):
    name: Annotated[str, 1]
    generateName: Annotated[str, 2]
    namespace: Annotated[str, 3]
    selfLink: Annotated[str, 4]
    uid: Annotated[str, 5]
    resourceVersion: Annotated[str, 6]
    generation: Annotated[Int64, 7]
    creationTimestamp: Annotated[Time, 8]
    deletionTimestamp: Annotated[Time, 9, POINTER]
    deletionGracePeriodSeconds: Annotated[Int64, 10, POINTER]
    labels: Annotated[dict[str, str], 11]
    annotations: Annotated[dict[str, str], 12]
    ownerReferences: Annotated[list[OwnerReference], 13, MergeBy("uid")]
    finalizers: Annotated[list[str], 14, MERGE, SET]
    managedFields: Annotated[list[ManagedFieldsEntry], 17]


class LabelSelectorRequirement(TypedDict, total=False):
    key: Annotated[str, 1, REQUIRED]
    operator: Annotated[str, 2, REQUIRED]
    values: Annotated[list[str], 3]


@atomic
class LabelSelector(TypedDict, total=False):
    matchLabels: Annotated[dict[str, str], 1]
    matchExpressions: Annotated[list[LabelSelectorRequirement], 2]


class FieldSelectorRequirement(TypedDict, total=False):
    key: Annotated[str, 1, REQUIRED]
    operator: Annotated[str, 2, REQUIRED]
    values: Annotated[list[str], 3]


class Condition(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED]
    status: Annotated[str, 2, REQUIRED]
    observedGeneration: Annotated[Int64, 3]
    lastTransitionTime: Annotated[Time, 4, REQUIRED]
    reason: Annotated[str, 5, REQUIRED]
    message: Annotated[str, 6, REQUIRED]


ListMeta = TypedDict(
    "ListMeta",
    {
        "selfLink": Annotated[str, 1],
        "resourceVersion": Annotated[str, 2],
        "continue": Annotated[str, 3],
        "remainingItemCount": Annotated[Int64, 4, POINTER],
    },
    total=False,
)


class StatusCause(TypedDict, total=False):
    reason: Annotated[str, 1]
    message: Annotated[str, 2]
    field: Annotated[str, 3]


class StatusDetails(TypedDict, total=False):
    name: Annotated[str, 1]
    group: Annotated[str, 2]
    kind: Annotated[str, 3]
    uid: Annotated[str, 6]
    causes: Annotated[list[StatusCause], 4]
    retryAfterSeconds: Annotated[int, 5]


class Status(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ListMeta, 1]
    status: Annotated[str, 2]
    message: Annotated[str, 3]
    reason: Annotated[str, 4]
    details: Annotated[StatusDetails, 5, POINTER]
    code: Annotated[int, 6]


class Preconditions(TypedDict, total=False):
    uid: Annotated[str, 1, POINTER]
    resourceVersion: Annotated[str, 2, POINTER]


class DeleteOptions(TypedDict, total=False):
    kind: str
    apiVersion: str
    gracePeriodSeconds: Annotated[Int64, 1, POINTER]
    preconditions: Annotated[Preconditions, 2, POINTER]
    orphanDependents: Annotated[bool, 3, POINTER]
    propagationPolicy: Annotated[str, 4, POINTER]
    dryRun: Annotated[list[str], 5]
    ignoreStoreReadErrorWithClusterBreakingPotential: Annotated[bool, 6, POINTER]

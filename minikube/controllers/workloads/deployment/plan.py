"""The next sizes of a Deployment's ReplicaSets. A plan lists only those that it has a size for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from minikube.api.meta import annotations_of, is_deleting
from minikube.api.readiness import is_observed
from minikube.api.well_known import REVISION
from minikube.controllers.workloads.deployment.replica_sets import (
    DESIRED_REPLICAS,
    MAX_REPLICAS,
    ReplicaSets,
    bounds_of,
    is_rolling,
    number_in,
)
from minikube.controllers.workloads.history import beyond_limit

if TYPE_CHECKING:
    from minikube.api.types.apps import Deployment, ReplicaSet


class NewSize(NamedTuple):
    replica_set: ReplicaSet
    replicas: int


def was_scaled(deployment: Deployment, sets: ReplicaSets) -> bool:
    """Whether `replicas` has changed since the ReplicaSets in use were last sized."""
    wanted = str(deployment["spec"]["replicas"])
    return any(annotations_of(each).get(DESIRED_REPLICAS, wanted) != wanted for each in _in_use(sets.all))


def scaling(deployment: Deployment, sets: ReplicaSets) -> list[NewSize]:
    """Follow `replicas` without moving a rollout on."""
    wanted, in_use = deployment["spec"]["replicas"], _in_use(sets.all)
    if len(in_use) <= 1:
        return [NewSize(each, wanted) for each in (in_use or sets.all)[-1:]]
    if sets.new and _size(sets.new) == _available(sets.new) == number_in(sets.new, DESIRED_REPLICAS) == wanted:
        return [NewSize(each, 0) for each in _in_use(sets.old)]
    return _in_proportion(in_use, bounds_of(deployment).most)


def _in_proportion(oldest_first: Sequence[ReplicaSet], total: int) -> list[NewSize]:
    before = sum(map(_size, oldest_first))
    left = total - before
    # Among equals, gains go to the newer and losses to the older.
    largest_first = sorted(oldest_first[::-1] if left > 0 else oldest_first, key=_size, reverse=True)
    sizes = []
    for each in largest_first:
        fair = int(_size(each) * total / (number_in(each, MAX_REPLICAS) or before) + 0.5) - _size(each)
        change = min(fair, left) if left > 0 else max(fair, left) if left < 0 else 0
        sizes.append(_size(each) + change)
        left -= change
    for place, size in enumerate(sizes):  # What rounding left over goes to the largest.
        sizes[place] = max(size + left, 0)
        left -= sizes[place] - size
    return list(map(NewSize, largest_first, sizes))


def rollout(deployment: Deployment, new: ReplicaSet, old: Sequence[ReplicaSet], *, old_pods: bool) -> list[NewSize]:
    """The next step of the strategy. `old_pods` says whether any pod of `old` still runs, even if only to stop."""
    wanted = deployment["spec"]["replicas"]
    if is_rolling(deployment):
        return _rolling_step(deployment, new, old)
    if old_pods or not all(map(_is_empty, old)):
        return [NewSize(each, 0) for each in _in_use(old)]
    return [NewSize(new, wanted)]


def _rolling_step(deployment: Deployment, new: ReplicaSet, old: Sequence[ReplicaSet]) -> list[NewSize]:
    wanted, bounds = deployment["spec"]["replicas"], bounds_of(deployment)
    if _size(new) > wanted:
        return [NewSize(new, wanted)]
    # Counts from before the last step would have us take it again, and so overstep the bounds.
    if not all(map(is_observed, old)):
        return []
    room = bounds.most - _size(new) - sum(max(_size(each), each["status"]["replicas"]) for each in old)
    if room > 0 and _size(new) < wanted:
        return [NewSize(new, min(_size(new) + room, wanted))]
    if not is_observed(new):
        return []
    # The new replicas that are not yet available may never be, so they are no reason to give up old ones.
    spare = sum(map(_size, old)) + _available(new) - bounds.least_available
    in_use = _in_use(old)
    sizes = list(map(_size, in_use))
    for floors in (list(map(_available, in_use)), [0] * len(in_use)):  # The unavailable go first.
        for place, floor in enumerate(floors):
            cut = max(min(spare, sizes[place] - floor), 0)
            sizes[place] -= cut
            spare -= cut
    return [NewSize(each, size) for each, size in zip(in_use, sizes, strict=True) if size != _size(each)]


def expired(deployment: Deployment, sets: ReplicaSets) -> list[ReplicaSet]:
    """The empty ReplicaSets beyond the history limit."""
    kept = sorted((each for each in sets.old if not is_deleting(each)), key=lambda each: number_in(each, REVISION))
    return list(filter(_is_empty, beyond_limit(kept, deployment["spec"]["revisionHistoryLimit"])))


def _size(replica_set: ReplicaSet) -> int:
    return replica_set["spec"]["replicas"]


def _available(replica_set: ReplicaSet) -> int:
    return min(replica_set.get("status", {}).get("availableReplicas", 0), _size(replica_set))


def _in_use(replica_sets: Iterable[ReplicaSet]) -> list[ReplicaSet]:
    return list(filter(_size, replica_sets))


def _is_empty(replica_set: ReplicaSet) -> bool:
    return is_observed(replica_set) and _size(replica_set) == replica_set["status"]["replicas"] == 0

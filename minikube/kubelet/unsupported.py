"""What a pod may ask for that this node accepts but does not act on. Each becomes an event on the pod.

What already draws a Warning when it is written is not repeated here.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.runtime.protocol import Runtime

if TYPE_CHECKING:
    from minikube.api.types.core import PodSpec

ID_FIELDS = ("runAsUser", "runAsGroup", "runAsNonRoot", "fsGroup", "supplementalGroups")


def unsupported(spec: PodSpec, runtime: Runtime) -> Iterator[str]:
    for name in sorted(pods.limits(spec).keys() & {"cpu", "memory"}):
        if not runtime.can_limit(name):
            outcome = "is only checked once a second" if name == "memory" else "is not enforced"
            yield f"the {name} limit {outcome}: this machine gives mkube no cgroup with the {name} controller"
    contexts = [holder.get("securityContext", {}) for holder in (spec, *pods.containers(spec))]
    if any(context.get(field) for context in contexts for field in ID_FIELDS) and runtime.has_only_one_id:
        yield (
            "the pod's processes own every file and have no supplementary groups, whatever its securityContext says: "
            "mkube runs with neither root nor subordinate ids (see `mkube doctor`)"
        )

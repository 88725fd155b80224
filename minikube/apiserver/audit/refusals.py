"""The requests that pods were refused. Each is kept once, so a pod that retries pushes out no other's."""

from collections.abc import Callable
from typing import NamedTuple

from minikube.api import clock
from minikube.apiserver.auth import Attributes
from minikube.apiserver.auth.service_accounts import EXTRA
from minikube.apiserver.auth.usage import MAX_LENGTH
from minikube.client.inspection import Refusal

PODS_KEPT, KEPT_PER_POD = 1000, 30


class Latest(NamedTuple):
    request: Attributes
    time: float
    name: str  # Empty unless every such request had it.


class PodRefusals:
    def __init__(self) -> None:
        # By the pod's uid, and then by the permission. In both, the latest is last.
        self._by_pod: dict[str, dict[tuple[str, ...], Latest]] = {}

    def add(self, request: Attributes) -> None:
        uid = next(iter(request.user.extra.get(f"{EXTRA}pod-uid", ())), "")
        if not uid or request.user.impersonator or sum(map(len, request[1:])) > MAX_LENGTH:
            return
        own = self._by_pod[uid] = self._by_pod.pop(uid, {})
        permission = request.verb, request.group, request.target, request.namespace, request.path
        earlier = own.pop(permission, None)
        own[permission] = Latest(request, clock.now(), "" if earlier and earlier.name != request.name else request.name)
        if len(own) > KEPT_PER_POD:
            del own[next(iter(own))]
        if len(self._by_pod) > PODS_KEPT:
            del self._by_pod[next(iter(self._by_pod))]

    def standing(self, is_allowed: Callable[[Attributes], bool]) -> list[Refusal]:
        """Forgets those that have been granted since, and those that it was admission that refused."""
        self._by_pod = {
            uid: left
            for uid, own in self._by_pod.items()
            if (left := {permission: last for permission, last in own.items() if not is_allowed(last.request)})
        }
        return [
            Refusal(pod=uid, time=time, verb=verb, group=group, target=target, namespace=place, name=name, path=path)
            for uid, own in self._by_pod.items()
            for (verb, group, target, place, path), (_, time, name) in own.items()
        ]

"""An index of the APIServices: which versions other servers answer for, and each version's priorities."""

import asyncio
from functools import partial

from minikube.api.resource import Key, Object
from minikube.api.resources import API_SERVICES
from minikube.apiserver.aggregation.backend import Backend, api_version_of
from minikube.apiserver.outbound import Remote
from minikube.apiserver.registry.state import Registry
from minikube.client.queue import WorkQueue
from minikube.store.protocol import Change

# These stay here whatever an APIService says, so that a mistaken one can be put right.
NEVER_AGGREGATED = ("v1", API_SERVICES.api_version)


class Aggregator:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.backends: dict[str, Backend] = {}  # By API version.
        self.priorities: dict[str, tuple[int, int]] = {}  # By API version: the group's minimum, and the version's.
        self.revision = 0  # Rises when either of those changes.
        self.to_check: WorkQueue[str] = WorkQueue()
        self.is_used = asyncio.Event()
        registry.store.observe(API_SERVICES.name, self._follow)

    def behind(self, service: Key) -> list[Backend]:
        return [each for each in self.backends.values() if service_of(each.api_service) == service]

    def _follow(self, change: Change) -> None:
        api_service = change.after.object
        api_version, spec = api_version_of(api_service), api_service["spec"]
        backend = self.backends.get(api_version)
        if backend and not change.deleted and backend.api_service["spec"] == spec:
            backend.api_service = api_service
            if backend.is_available != (backend.entries is not None):  # Somebody else wrote the condition.
                self.to_check.add_after(api_version, 1)
            return
        self.revision += 1
        self.backends.pop(api_version, None)
        self.priorities.pop(api_version, None)
        if change.deleted:
            return
        self.priorities[api_version] = spec["groupPriorityMinimum"], spec["versionPriority"]
        if "service" in spec and api_version not in NEVER_AGGREGATED:
            recheck = partial(self.to_check.add_after, api_version, 0.1)
            self.backends[api_version] = Backend(api_service, self._remote, recheck)
            self.to_check.add(api_version)
            self.is_used.set()

    def _remote(self, spec: Object) -> Remote:
        front_proxy = self.registry.settings.front_proxy
        return self.registry.outbound.remote(spec, credential=front_proxy.credential() if front_proxy else "")


def service_of(api_service: Object) -> Key:
    service = api_service["spec"]["service"]
    return Key(service["namespace"], service["name"])

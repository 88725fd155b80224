"""The cached objects that Gateways and routes refer to, and the questions that span several of them."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from minikube.api.gateways import CONTROLLER, GROUP, Installed, backend_key, is_gateway_service, service_key
from minikube.api.meta import controller_of, is_deleting, key_of
from minikube.api.resource import Key, Object
from minikube.api.resources import NAMESPACES, SECRETS, SERVICES
from minikube.client.context import Context
from minikube.client.informer import Informer

if TYPE_CHECKING:
    from minikube.api.types.core import Namespace, Secret, Service


class Problem(NamedTuple):
    """Why a condition does not hold."""

    reason: str
    message: str


def by_target(policy: Object) -> set[Key]:
    return {key for each in policy.get("spec", {}).get("targetRefs", ()) if (key := backend_key(each, policy))}


@dataclass(frozen=True)
class GatewayObjects:
    installed: Mapping[str, Informer[Object]]  # By plural.
    classes: Informer[Object]
    gateways: Informer[Object]
    routes: Informer[Object]
    grants: Informer[Object] | None
    tls_policies: Informer[Object] | None
    namespaces: Informer[Namespace]
    services: Informer[Service]
    secrets: Informer[Secret]

    def class_of(self, gateway: Object) -> Object | None:
        """None unless the class is one of ours."""
        found = self.classes.get(Key("", gateway["spec"]["gatewayClassName"]))
        return found if found and found["spec"]["controllerName"] == CONTROLLER else None

    def our_gateway(self, key: Key | None) -> Object | None:
        gateway = self.gateways.get(key) if key else None
        return gateway if gateway and self.class_of(gateway) else None

    def service_of(self, gateway: Object) -> Service | None:
        """The one that the controller made for it."""
        service = self.services.get(service_key(key_of(gateway)))
        owner = controller_of(service) if service and is_gateway_service(service) else None
        return service if owner and owner["uid"] == gateway["metadata"]["uid"] else None

    def not_permitted(self, holder: Object, kind: str, target: Key) -> Problem | None:
        """For a reference to a core kind."""
        namespace = key_of(holder).namespace
        if namespace == target.namespace:
            return None
        for grant in self.grants.in_namespace(target.namespace) if self.grants else ():
            sources = [(each["group"], each["kind"], each["namespace"]) for each in grant["spec"]["from"]]
            targets = [(each["group"], each["kind"], each.get("name", target.name)) for each in grant["spec"]["to"]]
            if (GROUP, holder["kind"], namespace) in sources and ("", kind, target.name) in targets:
                return None
        return Problem(
            "RefNotPermitted",
            f"no ReferenceGrant in {target.namespace} lets {holder['kind']}s of {namespace} use the {kind} {target}",
        )

    def tls_policy_of(self, service: Key, port_name: str) -> Object | None:
        for policy in self.tls_policies.index(by_target)[service] if self.tls_policies else ():
            for target in policy["spec"]["targetRefs"]:
                if backend_key(target, policy) == service and target.get("sectionName", port_name) == port_name:
                    return policy
        return None


@asynccontextmanager
async def watching(context: Context, installed: Installed) -> AsyncIterator[GatewayObjects]:
    with ExitStack() as stack:
        found = {plural: stack.enter_context(context.informer.using(each)) for plural, each in installed.items()}
        for informer in found.values():
            await informer.synced.wait()
        yield GatewayObjects(
            installed=found,
            classes=found["gatewayclasses"],
            gateways=found["gateways"],
            routes=found["httproutes"],
            grants=found.get("referencegrants"),
            tls_policies=found.get("backendtlspolicies"),
            namespaces=await context.informer(NAMESPACES),
            services=await context.informer(SERVICES),
            secrets=await context.informer(SECRETS),
        )


def spec_changed(old: Object | None, new: Object | None) -> list[Object]:
    """Both states, or neither if the spec is the same and no deletion has begun."""
    if old and new and old.get("spec") == new.get("spec") and is_deleting(old) == is_deleting(new):
        return []
    return [each for each in (old, new) if each]

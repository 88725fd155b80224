"""Makes the GatewayClass `mkube` and each Gateway's Service, and writes every status. One runs in a cluster."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from minikube.api.gateways import CLASS_NAME, CONTROLLER, GROUP, Installed, by_backend, by_parent
from minikube.api.meta import annotations_of, is_deleting, key_of, labels_of
from minikube.api.resource import Key, Object
from minikube.api.resources import CUSTOM_RESOURCE_DEFINITIONS
from minikube.client.context import Context
from minikube.client.informer import Informer
from minikube.client.loop import Loop, reconciling
from minikube.client.pacing import pause_after
from minikube.network.gateway_api import service, status
from minikube.network.gateway_api.listeners import by_secret
from minikube.network.gateway_api.objects import GatewayObjects, by_target, spec_changed, watching

CLASS_KEY = Key("", CLASS_NAME)
UNUSED_BACKEND_TLS = "spec.tls.backend has no effect, since mkube dials no backend of a Gateway with TLS"


async def run(context: Context, installed: Installed) -> None:
    async with watching(context, installed) as objects, asyncio.TaskGroup() as tasks:
        definitions = await context.informer(CUSTOM_RESOURCE_DEFINITIONS)
        tasks.create_task(service.run(context, objects))
        loops = [_own_class(context, objects), _classes(context, objects, definitions), _gateways(context, objects)]
        for plural, informer in objects.installed.items():
            if plural.endswith("routes"):
                loops.append(_routes(context, objects, informer))
        if objects.tls_policies:
            loops.append(_tls_policies(context, objects, objects.tls_policies))
        if sets := objects.installed.get("listenersets"):
            loops.append(loop := _writing(context, sets, partial(status.of_listener_set, objects=objects)))
            _follow_specs(loop, (objects.gateways, objects.classes), lambda _: sets.all())
        for loop in loops:
            tasks.create_task(loop.run())


def _own_class(context: Context, objects: GatewayObjects) -> Loop[Key]:
    async def reconcile(key: Key) -> None:
        if objects.classes.get(key):
            return
        resource, spec = objects.classes.resource, {"controllerName": CONTROLLER}
        # Not from the cache, which may hear that the class has gone before it hears that its CRD is going.
        if not is_deleting(await context.client.get(CUSTOM_RESOURCE_DEFINITIONS, Key("", resource.name))):
            made = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": key.name}}
            await objects.classes.catch_up(await context.client.create(resource, {**made, "spec": spec}))

    loop = Loop("gateway-class", reconcile, workers=1)
    loop.queue.add(CLASS_KEY)
    loop.follow(objects.classes, lambda _: [CLASS_KEY])
    return loop


def _classes(context: Context, objects: GatewayObjects, definitions: Informer[Any]) -> Loop[Key]:
    def wanted(gateway_class: Object) -> Object:
        definition = definitions.get(Key("", objects.gateways.resource.name))
        if not definition or gateway_class["spec"]["controllerName"] != CONTROLLER:
            return {}
        return status.of_class(gateway_class, annotations_of(definition).get(f"{GROUP}/bundle-version", ""))

    loop = _writing(context, objects.classes, wanted)
    loop.follow(definitions, lambda _: map(key_of, objects.classes.all()))
    return loop


def _gateways(context: Context, objects: GatewayObjects) -> Loop[Key]:
    def wanted(gateway: Object) -> Object:
        if not objects.class_of(gateway):
            return {}
        if gateway["spec"].get("tls", {}).get("backend"):
            context.events.warning(gateway, "UnsupportedField", UNUSED_BACKEND_TLS)
        return status.of_gateway(gateway, objects)

    gateways = objects.gateways
    loop = _writing(context, gateways, wanted, reads=lambda each: len(objects.routes.index(by_parent)[key_of(each)]))
    loop.follow(objects.routes, by_parent)
    loop.follow(objects.services, lambda each: map(key_of, gateways.index(service.by_service_key)[key_of(each)]))
    loop.follow(objects.secrets, lambda each: map(key_of, gateways.index(by_secret)[key_of(each)]))
    _follow_specs(loop, (objects.classes, objects.grants), lambda _: gateways.all())
    _follow_labels(loop, objects, lambda _: gateways.all())
    return loop


def _routes(context: Context, objects: GatewayObjects, routes: Informer[Object]) -> Loop[Key]:
    def using(services: Iterable[Key]) -> list[Object]:
        return [route for key in services for route in routes.index(by_backend)[key]]

    loop = _writing(context, routes, partial(status.of_route, objects=objects))
    _follow_specs(loop, [objects.gateways], lambda gateway: routes.index(by_parent)[key_of(gateway)])
    _follow_specs(loop, [objects.services], lambda each: using([key_of(each)]))
    _follow_specs(loop, [objects.tls_policies], lambda policy: using(by_target(policy)))
    _follow_specs(loop, (objects.classes, objects.grants), lambda _: routes.all())
    _follow_labels(loop, objects, routes.in_namespace)
    return loop


def _tls_policies(context: Context, objects: GatewayObjects, policies: Informer[Object]) -> Loop[Key]:
    loop = _writing(context, policies, partial(status.of_tls_policy, objects=objects))
    _follow_specs(loop, (objects.routes, objects.gateways, objects.classes), lambda _: policies.all())
    return loop


def _writing(
    context: Context,
    subjects: Informer[Object],
    wanted: Callable[[Object], Object],
    reads: Callable[[Object], int] = lambda _: 0,
) -> Loop[Key]:
    """`wanted` gives the fields of the status to set, with None for one to remove. It `reads` so many other objects."""

    async def reconcile(subject: Object) -> None:
        before = subject.get("status", {})
        after = {name: value for name, value in {**before, **wanted(subject)}.items() if value is not None}
        if after != before:
            written = await context.client.update(subjects.resource, {**subject, "status": after}, subresource="status")
            await subjects.catch_up(written)
        await pause_after(reads(subject))

    return reconciling(context, subjects, reconcile, workers=2)


def _follow_specs(
    loop: Loop[Key], informers: Iterable[Informer[Any] | None], affected: Callable[[Object], Iterable[Object]]
) -> None:
    for informer in filter(None, informers):
        loop.follow_changes(
            informer, lambda old, new: {key_of(each) for obj in spec_changed(old, new) for each in affected(obj)}
        )


def _follow_labels(loop: Loop[Key], objects: GatewayObjects, affected: Callable[[str], Iterable[Object]]) -> None:
    """Of namespaces, which `allowedRoutes` may select."""

    def keys(old: Object | None, new: Object | None) -> Iterable[Key]:
        return map(key_of, affected(key_of(new).name)) if new and not (old and labels_of(old) == labels_of(new)) else ()

    loop.follow_changes(objects.namespaces, keys)

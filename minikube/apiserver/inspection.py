"""The answers to `GET /inspect/TOPIC`. Nothing is measured or dialled until somebody asks."""

import asyncio
from collections.abc import Iterator, Mapping
from typing import Any

from minikube.api import kubelets
from minikube.api.errors import MkubeError, NotFound
from minikube.api.meta import is_true, labels_of
from minikube.api.resource import Key, Object
from minikube.api.resources import (
    CUSTOM_RESOURCE_DEFINITIONS,
    MUTATING_WEBHOOK_CONFIGURATIONS,
    NODES,
    VALIDATING_WEBHOOK_CONFIGURATIONS,
)
from minikube.api.well_known import MACHINE_LABEL
from minikube.apiserver import nodes
from minikube.apiserver.kubelet_client import KubeletClient
from minikube.apiserver.outbound import CallFailed
from minikube.apiserver.registry import conversion_review
from minikube.apiserver.registry.catalog import UNKNOWN_RESOURCE
from minikube.apiserver.registry.state import Registry
from minikube.client.inspection import Machine, WebhookProblem

MACHINE_SECONDS = 8


async def inspect(registry: Registry, topic: str, query: Mapping[str, str]) -> list[Any]:
    match topic:
        case "refusals":
            return registry.audit.record.of_pods.standing(lambda request: registry.auth.decide(request).allowed)
        case "webhooks":
            return list(filter(None, await asyncio.gather(*(_check(registry, *each) for each in _webhooks(registry)))))
        case "machines":
            return await _machines(registry)
        case "listeners":
            key = Key(query.get("namespace", ""), query.get("name", ""))
            return await nodes.agent_of(registry, await nodes.find_pod(registry, key)).listeners(key)
    raise NotFound(UNKNOWN_RESOURCE)


def _webhooks(registry: Registry) -> Iterator[tuple[Object, Object]]:
    """Each with the object that configures it."""
    for resource in (MUTATING_WEBHOOK_CONFIGURATIONS, VALIDATING_WEBHOOK_CONFIGURATIONS):
        for record in registry.store.list(resource.name):
            yield from ((record.object, webhook) for webhook in record.object.get("webhooks", ()))
    for record in registry.store.list(CUSTOM_RESOURCE_DEFINITIONS.name):
        if (conversion := record.object["spec"].get("conversion", {})).get("strategy") == "Webhook":
            yield record.object, conversion["webhook"]


async def _check(registry: Registry, owner: Object, webhook: Object) -> WebhookProblem | None:
    try:
        remote = registry.outbound.remote(webhook["clientConfig"])
        await remote.check(webhook.get("timeoutSeconds", conversion_review.SECONDS))
        problem = await registry.outbound.calls.problem(webhook)
    except CallFailed as error:
        problem = str(error)
    if not problem:
        return None
    name = owner["metadata"]["name"]
    return {"kind": owner["kind"], "name": name, "webhook": webhook.get("name", ""), "problem": problem}


async def _machines(registry: Registry) -> list[Machine]:
    """This one, and each other that has a ready node of mkube's."""
    local, remote = [], dict[str, tuple[KubeletClient, list[str]]]()
    for record in registry.store.list(NODES.name):
        node, name = record.object, record.key.name
        if kubelets.port_of(node) and not kubelets.is_external(node):
            if not isinstance(agent := registry.settings.node_agent(name), KubeletClient):
                local.append(name)
            elif is_true(node, "Ready"):
                remote.setdefault(labels_of(node).get(MACHINE_LABEL, name), (agent, []))[1].append(name)

    async def ask(names: list[str], kubelet: KubeletClient | None = None) -> Machine:
        about: Machine = {"nodes": names, "is_server": kubelet is None}
        try:
            async with asyncio.timeout(MACHINE_SECONDS):
                return await (kubelet.machine if kubelet else registry.settings.machine)() | about
        except (MkubeError, OSError) as error:
            return about | {"error": str(error) or "it did not answer in time"}

    return await asyncio.gather(ask(local), *(ask(names, kubelet) for kubelet, names in remote.values()))

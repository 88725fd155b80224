"""The objects that change how the whole API answers, with which one test could break the next."""

from contextlib import suppress
from typing import Any

from minikube.api import resources
from minikube.api.errors import NotFound
from minikube.api.meta import key_of
from minikube.api.resource import Resource
from minikube.client.http import HttpClient

# APIServices come last, since webhooks and policies can refuse their deletion.
KINDS: tuple[Resource[Any], ...] = (
    resources.MUTATING_WEBHOOK_CONFIGURATIONS,
    resources.VALIDATING_WEBHOOK_CONFIGURATIONS,
    resources.VALIDATING_ADMISSION_POLICY_BINDINGS,
    resources.API_SERVICES,
)


async def uids(client: HttpClient) -> set[str]:
    return {obj["metadata"]["uid"] for resource in KINDS for obj in (await client.list(resource)).items}


async def delete_others(client: HttpClient, kept: set[str]) -> bool:
    """Whether there were any. A local APIService, such as a CRD has, leads nowhere else and stays."""
    found = False
    for resource in KINDS:
        for obj in (await client.list(resource)).items:
            is_local = resource == resources.API_SERVICES and not obj.get("spec", {}).get("service")
            if obj["metadata"]["uid"] not in kept and not is_local:
                found = True
                with suppress(NotFound):
                    if obj["metadata"].get("finalizers"):
                        await client.patch(resource, key_of(obj), {"metadata": {"finalizers": None}})
                    await client.delete(resource, key_of(obj))
    return found

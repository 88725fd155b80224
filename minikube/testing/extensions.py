"""The objects that change how the whole API answers, with which one test could break the next."""

from contextlib import suppress
from typing import Any

from minikube.api import resources
from minikube.api.errors import NotFound
from minikube.api.meta import key_of
from minikube.api.resource import Resource
from minikube.client import wire
from minikube.client.rest import RestClient
from minikube.testing.objects import listed

# APIServices come last, since webhooks and policies can refuse their deletion.
KINDS: tuple[Resource[Any], ...] = (
    resources.MUTATING_WEBHOOK_CONFIGURATIONS,
    resources.VALIDATING_WEBHOOK_CONFIGURATIONS,
    resources.VALIDATING_ADMISSION_POLICY_BINDINGS,
    resources.API_SERVICES,
)


def uids(rest: RestClient) -> set[str]:
    return {obj["metadata"]["uid"] for resource in KINDS for obj in listed(rest, resource)}


def delete_others(rest: RestClient, kept: set[str]) -> bool:
    """Whether there were any. A local APIService, such as a CRD has, leads nowhere else and stays."""
    found = False
    for resource in KINDS:
        for obj in listed(rest, resource):
            is_local = resource == resources.API_SERVICES and not obj.get("spec", {}).get("service")
            if obj["metadata"]["uid"] not in kept and not is_local:
                found, path = True, resource.path(*key_of(obj))
                with suppress(NotFound):
                    if obj["metadata"].get("finalizers"):
                        rest.call(
                            "PATCH", path, {"metadata": {"finalizers": None}}, content_type=wire.PATCH_TYPES["merge"]
                        )
                    rest.call("DELETE", path)
    return found

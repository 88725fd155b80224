"""A ServiceAccount with the annotation `enforce-mountable-secrets` limits its pods to the Secrets that it lists."""

from collections.abc import Iterator

from minikube.api.errors import ApiError
from minikube.api.meta import annotations_of
from minikube.api.resource import Object
from minikube.api.resources import PODS
from minikube.api.well_known import ENFORCE_MOUNTABLE_SECRETS
from minikube.apiserver.admission.pods import service_account_of
from minikube.apiserver.admission.request import Request
from minikube.store.protocol import Store

TRUE = ("1", "t", "T", "true", "True", "TRUE")  # To Go's ParseBool.


def enforce(request: Request, store: Store) -> None:
    is_ephemeral = request.subresource == "ephemeralcontainers"
    if not (is_ephemeral or request.creates(PODS)):
        return
    spec = request.object["spec"]
    account = service_account_of(request, store)
    if not account or annotations_of(account).get(ENFORCE_MOUNTABLE_SECRETS) not in TRUE:
        return
    name, listed = account["metadata"]["name"], {secret.get("name", "") for secret in account.get("secrets", ())}
    for user, secret in (
        _in_containers(spec, "ephemeralContainers", "ephemeral container") if is_ephemeral else _in_pod(spec)
    ):
        if secret not in listed:
            why = _not_allowed(f'{user} secret.secretName="{secret}"', name, "secret")
            raise ApiError(why) if is_ephemeral else request.forbidden(why)  # Kubernetes' codes: 500 and 403.
    listed = {secret.get("name", "") for secret in account.get("imagePullSecrets", ())}
    for index, reference in enumerate(() if is_ephemeral else spec.get("imagePullSecrets", ())):
        if (secret := reference.get("name", "")) not in listed:
            raise request.forbidden(_not_allowed(f'imagePullSecrets[{index}].name="{secret}"', name, "imagePullSecret"))


def _in_pod(spec: Object) -> Iterator[tuple[str, str]]:
    """What uses a Secret, and its name. As on Kubernetes, projected volumes are not looked at."""
    for volume in spec.get("volumes", ()):
        if "secret" in volume:
            yield "volume with", volume["secret"].get("secretName", "")
    yield from _in_containers(spec, "initContainers", "init container")
    yield from _in_containers(spec, "containers", "container")


def _in_containers(spec: Object, field: str, noun: str) -> Iterator[tuple[str, str]]:
    for container in spec.get(field, ()):
        subject = f"{noun} {container['name']} with"
        for variable in container.get("env", ()):
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                yield f"{subject} envVar {variable['name']} referencing", reference.get("name", "")
        for source in container.get("envFrom", ()):
            if "secretRef" in source:
                yield f"{subject} envFrom referencing", source["secretRef"].get("name", "")


def _not_allowed(what: str, account: str, noun: str) -> str:
    return f"{what} is not allowed because service account {account} does not reference that {noun}"

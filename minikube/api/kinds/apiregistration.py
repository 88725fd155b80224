"""APIService."""

from base64 import b64decode

from minikube.api import names, resources
from minikube.api.kinds.admissionregistration import default_client
from minikube.api.kinds.columns import AGE, NAME, Column
from minikube.api.kinds.rules import Rules, status
from minikube.api.meta import condition_of, with_condition
from minikube.api.resource import Json, Object
from minikube.api.validation.field import Field


def check(api_service: Field) -> None:
    spec, name = api_service["spec"], api_service["metadata"]["name"]
    expected = f"{spec.get('version', '')}.{spec.get('group', '')}"
    if name and name.value != expected:
        name.invalid(f'must be `spec.version+"."+spec.group`: "{expected}"')
    if spec.get("version") != "v1":
        spec["group"].required("only v1 may have an empty group and it better be legacy kube")
    spec["group"].follows(names.dns_subdomain)
    spec["version"].or_blank().follows(names.dns_1035_label)
    spec["groupPriorityMinimum"].between(1, 20000, "must be positive and less than 20000")
    spec["versionPriority"].between(1, 1000, "must be positive and less than 1000")
    if service := spec["service"]:
        service["namespace"].required()
        service["name"].required()
        service["port"].between(1, 65535)
        if spec.get("insecureSkipTLSVerify") and "caBundle" in spec:
            spec["insecureSkipTLSVerify"].invalid("may not be true if caBundle is present")
        return
    if bundle := spec["caBundle"]:
        bundle.holding(f"{len(b64decode(bundle.value))} bytes").invalid("local APIServices may not have a caBundle")
    if spec.get("insecureSkipTLSVerify"):
        spec["insecureSkipTLSVerify"].invalid("local APIServices may not have insecureSkipTLSVerify")


def on_create(api_service: Json) -> None:
    if "service" not in api_service["spec"]:
        local = {
            "type": "Available",
            "status": "True",
            "reason": "Local",
            "message": "Local APIServices are always available",
        }
        api_service["status"] = {"conditions": with_condition([], local)}


def _service(api_service: Object) -> str:
    service = api_service["spec"].get("service")
    return f"{service['namespace']}/{service['name']}" if service else "Local"


def _available(api_service: Object) -> str:
    condition = condition_of(api_service, "Available") or {"status": "Unknown"}
    explained = condition["status"] != "True" and condition.get("reason")
    return f"{condition['status']} ({condition['reason']})" if explained else str(condition["status"])


RULES = (
    Rules(
        resources.API_SERVICES,
        bare_finalizers=True,
        name=names.path_segment,
        default=lambda api_service: default_client(api_service.get("spec", {})),
        on_create=on_create,
        check=check,
        subresources=status(),
        columns=(
            NAME,
            Column("Service", _service),
            Column("Available", _available),
            AGE,
        ),
    ),
)

"""Why an APIService or an admission webhook does not answer."""

from minikube.api.meta import condition_of, key_of
from minikube.api.resource import Object
from minikube.api.resources import SERVICES
from minikube.diagnose import services
from minikube.diagnose.finding import Finding
from minikube.diagnose.view import ClusterView


async def examine_api_service(view: ClusterView, api_service: Object) -> list[Finding]:
    available = condition_of(api_service, "Available") or {}
    if available.get("status") != "False":
        return []
    fix = f"check its server, port and caBundle; or remove it with {_removal(api_service)}"
    findings = await _of_service(view, api_service, api_service["spec"]) or [Finding(available.get("message", ""), fix)]
    return [finding.via(api_service, "is not Available") for finding in findings]


async def examine_webhooks(view: ClusterView, configuration: Object) -> list[Finding]:
    return [
        finding.via(configuration, f'refuses the writes that its webhook "{webhook["name"]}" matches')
        for webhook in configuration.get("webhooks", ())
        if webhook.get("failurePolicy") != "Ignore"
        for finding in await _of_service(view, configuration, webhook["clientConfig"])
    ]


async def _of_service(view: ClusterView, caller: Object, client_config: Object) -> list[Finding]:
    if not (reference := client_config.get("service")):
        return []
    if service := await view.named(SERVICES, reference["name"], {"metadata": reference}):
        return await services.examine(view, service)
    cause = f"its Service {reference['namespace']}/{reference['name']} does not exist"
    return [Finding(cause, f"install its server again; or remove it with {_removal(caller)}")]


def _removal(obj: Object) -> str:
    return f"`mkube delete {obj['kind'].lower()} {key_of(obj).name}`"

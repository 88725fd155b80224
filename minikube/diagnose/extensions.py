"""Why an APIService, an admission webhook or a conversion webhook does not answer, or is slow."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from minikube.api import resources as kinds
from minikube.api.errors import MkubeError
from minikube.api.meta import condition_of, key_of, labels_of
from minikube.api.pods import is_ready
from minikube.api.resource import Key, Object, Resource
from minikube.api.selectors import from_label_selector
from minikube.client.inspection import SLOW_CALL
from minikube.diagnose import policies, services
from minikube.diagnose.finding import Finding, LogSource, listed
from minikube.diagnose.reachability import Peer, refusing
from minikube.diagnose.view import ClusterView

RESOURCES: tuple[Resource[Any], ...] = (
    kinds.API_SERVICES,
    kinds.MUTATING_WEBHOOK_CONFIGURATIONS,
    kinds.VALIDATING_WEBHOOK_CONFIGURATIONS,
    kinds.CUSTOM_RESOURCE_DEFINITIONS,
)
API_SERVER = Peer("", {}, {})  # It is no pod, so no selector matches it.
# By Go's words for why a call failed.
FIXES = {
    SLOW_CALL: "find what makes the server slow, or have it called for less",
    "unknown authority|root certificates": "set its caBundle to the CA that signed the server's certificate",
    "has expired": "renew the server's certificate, and restart the server",
    "x509: ": "give the server a certificate for the name by which it is called: NAME.NAMESPACE.svc, or its URL's host",
    "look like a TLS handshake": "have the server speak HTTPS on that port",
    "before the TLS handshake": "find why the server hangs; if a NetworkPolicy selects it, admit the API server",
    "deadline exceeded|no answer within": "find what makes the server slow, or raise a webhook's timeoutSeconds",
    "could not find the requested resource": "correct the path by which it is called",
    "webhook response|json parse error": "have it answer with a review of the request's apiVersion, kind and uid",
    "dial tcp": "start its server, or correct its address",
}


async def concerns(view: ClusterView, obj: Object) -> bool:
    """Whether one of `RESOURCES` belongs in the survey of the view's namespace."""
    if any(config.get("service", {}).get("namespace") == view.namespace for config in _client_configs(obj)):
        return True
    if obj["kind"] == kinds.API_SERVICES.kind:
        return f"{obj['spec'].get('group')}/{obj['spec']['version']}" in view.gaps
    if obj["kind"] == kinds.CUSTOM_RESOURCE_DEFINITIONS.kind:
        return key_of(obj).name in view.gaps
    labels = labels_of(await view.get(kinds.NAMESPACES, Key("", view.namespace)) or {"metadata": {}})
    return any(
        from_label_selector(each.get("namespaceSelector", {})).matches(labels) for each in obj.get("webhooks", ())
    )


def _client_configs(obj: Object) -> Iterator[Object]:
    spec = obj.get("spec", {})
    yield spec
    yield spec.get("conversion", {}).get("webhook", {}).get("clientConfig", {})
    yield from (webhook["clientConfig"] for webhook in obj.get("webhooks", ()))


async def examine_api_service(view: ClusterView, api_service: Object) -> list[Finding]:
    available, spec = condition_of(api_service, "Available") or {}, api_service["spec"]
    if available.get("status") != "False":
        return []
    view.gaps.pop(f"{spec.get('group')}/{spec['version']}", None)
    findings = await _of_server(view, api_service, spec, available.get("message") or "its last check failed")
    return [finding.via(api_service, "is not Available") for finding in findings]


async def examine_webhooks(view: ClusterView, configuration: Object) -> list[Finding]:
    findings = []
    for webhook in (each for each in configuration.get("webhooks", ()) if each.get("rules")):
        name, is_skipped = webhook["name"], webhook.get("failurePolicy") == "Ignore"
        problem = await _problem(view, configuration, name)
        state = f'refuses the writes that its webhook "{name}" matches'
        if problem.startswith(SLOW_CALL):
            state = f'delays the writes that its webhook "{name}" matches'
        elif is_skipped:
            state = f'lets writes pass without its webhook "{name}"'
        own = await _of_server(view, configuration, webhook["clientConfig"], problem)
        findings += [(is_skipped, finding.via(configuration, state)) for finding in own]
    return [finding for _, finding in sorted(findings, key=lambda each: each[0])]


async def examine_definition(view: ClusterView, definition: Object) -> list[Finding]:
    conversion, name = definition["spec"].get("conversion", {}), key_of(definition).name
    if conversion.get("strategy") != "Webhook":
        return []
    for resource in await view.resources():
        with suppress(MkubeError):
            if resource.name == name:
                await view.all(resource)
    unread = view.gaps.pop(name) if re.match("conversion webhook|no answer within", view.gaps.get(name, "")) else ""
    problem = unread or await _problem(view, definition, "")
    findings = await _of_server(view, definition, conversion["webhook"]["clientConfig"], problem)
    state = "is converted slowly" if problem.startswith(SLOW_CALL) else "has objects that cannot be converted"
    return [finding.via(definition, state) for finding in findings]


async def _problem(view: ClusterView, owner: Object, webhook: str) -> str:
    wanted = owner["kind"], key_of(owner).name, webhook
    problems = await view.inspect("webhooks")
    return next((each["problem"] for each in problems if (each["kind"], each["name"], each["webhook"]) == wanted), "")


async def _of_server(view: ClusterView, caller: Object, client_config: Object, problem: str) -> list[Finding]:
    """`problem` is what the API server ran into, if anything."""
    removal = ""
    if caller["kind"] != kinds.CUSTOM_RESOURCE_DEFINITIONS.kind:  # Deleting one of those deletes its objects.
        removal = f"; or remove it with `mkube delete {caller['kind'].lower()} {key_of(caller).name}`"
    fix = next((fix for rule, fix in FIXES.items() if re.search(rule, problem)), f"repair its server{removal}")
    finding = Finding(problem, fix, origin=client_config.get("url", ""))
    if reference := client_config.get("service"):
        key, port = Key(reference["namespace"], reference["name"]), reference.get("port", 443)
        with suppress(MkubeError):
            if (service := await view.get(kinds.SERVICES, key)) is None:
                return [Finding(f"its Service {key} does not exist", f"install its server again{removal}")]
            # Where the API server calls from differs by cluster, so it takes a failed call to blame a policy.
            has_failed = bool(problem) and not problem.startswith(SLOW_CALL)
            if broken := await services.why_unusable(view, service, port, policies_apply=has_failed):
                return broken
            if problem:
                return [await _at_pod(view, service, port, replace(finding, origin=str(key)))]
    return [finding] if problem else []


async def _at_pod(view: ClusterView, service: Any, number: int, finding: Finding) -> Finding:
    """For a Service that looks well."""
    selector = service["spec"].get("selector")
    if not (ready := list(filter(is_ready, await view.selected(service, selector) if selector else ()))):
        return finding
    ports = (port for port in service["spec"].get("ports", ()) if port["port"] == number)
    for target in (target for port in ports for target in policies.targets(port, ready)):
        if "deadline" in finding.cause and (names := await refusing(view, "Ingress", API_SERVER, *target)):
            cause = f"the NetworkPolicy {listed(names)} does not admit the API server"
            fix = f"add an ingress rule for port {target[1].number} with no `from`, or with the API server's ipBlock"
            return Finding(cause, fix).via(service, f"is closed to it on port {number}")
    log = LogSource(key_of(ready[0]), ready[0]["spec"]["containers"][0]["name"], previous=False)
    state = "is ready, but slow" if finding.cause.startswith(SLOW_CALL) else "is ready, but fails the call"
    return replace(finding, log=log).via(ready[0], state).via(service, "is its server")

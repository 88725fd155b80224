"""Which webhook, policy or rule refuses what a workload makes, by the API server's words."""

import re
from contextlib import suppress
from typing import Any

from minikube.api.errors import MkubeError
from minikube.api.meta import key_of
from minikube.api.resource import Object, Resource
from minikube.api.resources import MUTATING_WEBHOOK_CONFIGURATIONS, VALIDATING_WEBHOOK_CONFIGURATIONS
from minikube.diagnose.finding import Finding
from minikube.diagnose.view import ClusterView

CONFIGURATIONS: tuple[Resource[Any], ...] = (MUTATING_WEBHOOK_CONFIGURATIONS, VALIDATING_WEBHOOK_CONFIGURATIONS)
WEBHOOK = re.compile(r'(failed calling|admission) webhook "([^"]+)"')
FIXES = {
    r"ValidatingAdmissionPolicy '([^']+)' with binding '([^']+)'": (
        'meet the ValidatingAdmissionPolicy "{}" in the pod template, or narrow its binding "{}"'
    ),
    r"ValidatingAdmissionPolicy '([^']+)'": 'correct the ValidatingAdmissionPolicy "{}", or its parameters',
    r"namespace (\S+) because it is being terminated": (
        "nothing new can be made there: see what `mkube why namespace/{}` waits for, then create the namespace again"
    ),
    r"exceeded quota: ([^,]+)": 'request less, delete other pods, or raise the ResourceQuota "{}"',
    r"failed quota: ([^:]+)": 'set those resources on each container, as the ResourceQuota "{}" demands',
    r"status unknown for quota: ([^,]+)": 'wait until the ResourceQuota "{}" has been counted',
    r'serviceaccount "([^"]+)" not found': 'create the ServiceAccount "{}", or correct serviceAccountName',
    r"no PriorityClass with name (\S+)": 'create the PriorityClass "{}", or correct priorityClassName',
    r'RuntimeClass "([^"]+)" not found': 'create the RuntimeClass "{}", or drop runtimeClassName',
    r"violates PodSecurity": "set the securityContext that it names, or lower the namespace's pod-security label",
    r"(?:usage|ratio) per (?:Container|Pod)": "keep the resources within the namespace's LimitRange",
    r"is full|[Nn]o space left": "make room on the API server's disk",
    r" is invalid: ": "correct that in the pod template",
}


async def why_refused(view: ClusterView, message: str, what: str = "pods") -> Finding:
    message = message.rpartition(" is forbidden: ")[2].removeprefix("Error creating: ")
    cause = f"its {what} are refused: {message}"
    if not (found := WEBHOOK.search(message)):
        fixes = (fix.format(*found.groups()) for rule, fix in FIXES.items() if (found := re.search(rule, message)))
        return Finding(cause, next(fixes, "remove that obstacle, and its controller will try again"))
    configurations = await _configuring(view, found[2])
    names = [f"{resource.kind.lower()}/{key_of(obj).name}" for resource, obj in configurations]
    webhook = f'the webhook "{found[2]}"' + (f" of {names[0]}" if names else "")
    if found[1] == "admission":
        return Finding(cause, f"meet what {webhook} asks in the pod template, or narrow what it matches")
    fix = f"repair {webhook}; if that is done, wait for the controller's next try"
    return Finding(cause, fix, suspects=tuple(configurations))


async def _configuring(view: ClusterView, webhook: str) -> list[tuple[Resource[Any], Object]]:
    found: list[tuple[Resource[Any], Object]] = []
    for resource in CONFIGURATIONS:
        with suppress(MkubeError):
            for configuration in await view.all(resource):
                if any(each["name"] == webhook for each in configuration.get("webhooks", ())):
                    found.append((resource, configuration))
    return found

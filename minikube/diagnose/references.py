"""A Secret or ConfigMap, or a key of one, that a pod needs and the kubelet cannot find."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from minikube.api.resource import Resource
from minikube.api.resources import CONFIG_MAPS, SECRETS
from minikube.diagnose.finding import Finding, command, did_you_mean, listed
from minikube.diagnose.view import ClusterView

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

RESOURCES: dict[str, Resource[Any]] = {"secret": SECRETS, "configmap": CONFIG_MAPS}
NO_OBJECT = re.compile(r'(secret|configmap) "([^"]+)" not found')
NO_KEY = re.compile(r"couldn't find key (\S+) in (Secret|ConfigMap) \S+/(\S+)")


async def examine(view: ClusterView, pod: Pod, problem: str) -> Finding | None:
    """`problem` is in the kubelet's words."""
    if found := NO_OBJECT.search(problem):
        word, name = found.groups()
        create = command(
            f"create {'secret generic' if word == 'secret' else word} {name} --from-literal=KEY=VALUE", pod
        )
        hint = did_you_mean(name, await view.in_namespace_of(pod, RESOURCES[word]))
        return Finding(f'the {RESOURCES[word].kind} "{name}" does not exist', f"create it, as with {create}{hint}")
    if found := NO_KEY.search(problem):
        key, kind, name = found.groups()
        source = await view.named(RESOURCES[kind.lower()], name, pod) or {}
        fix = f"add the key, or name one that it has: {listed(source.get('data') or ())}"
        return Finding(f'the {kind} "{name}" has no key "{key}"', fix)
    return None

"""A Secret or ConfigMap, or a key of one, that a pod needs and the kubelet cannot find."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from minikube.api.resource import Resource
from minikube.api.resources import CONFIG_MAPS, SECRETS
from minikube.diagnose.finding import Finding, command, listed, perhaps
from minikube.diagnose.scene import Scene

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

RESOURCES: dict[str, Resource[Any]] = {"secret": SECRETS, "configmap": CONFIG_MAPS}
NO_OBJECT = re.compile(r'(secret|configmap) "([^"]+)" not found')
NO_KEY = re.compile(r"couldn't find key (\S+) in (Secret|ConfigMap) \S+/(\S+)")


async def examine(scene: Scene, pod: Pod, complaint: str) -> Finding | None:
    """`complaint` is in the kubelet's words."""
    if found := NO_OBJECT.search(complaint):
        word, name = found.groups()
        create = command(
            f"create {'secret generic' if word == 'secret' else word} {name} --from-literal=KEY=VALUE", pod
        )
        hint = perhaps(name, await scene.beside(pod, RESOURCES[word]))
        return Finding(f'the {RESOURCES[word].kind} "{name}" does not exist', f"make it, as with {create}{hint}")
    if found := NO_KEY.search(complaint):
        key, kind, name = found.groups()
        source = await scene.named(RESOURCES[kind.lower()], name, pod) or {}
        cure = f"add the key, or name one that it has: {listed(source.get('data') or ())}"
        return Finding(f'the {kind} "{name}" has no key "{key}"', cure)
    return None

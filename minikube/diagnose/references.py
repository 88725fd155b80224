"""Something that is named and does not exist: a Secret, a ConfigMap or a key that a pod needs, or any other object."""

from __future__ import annotations

import asyncio
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from minikube.api.errors import MkubeError
from minikube.api.meta import key_of
from minikube.api.resource import Object, Resource
from minikube.api.resources import CONFIG_MAPS, SECRETS
from minikube.client.protocol import Scope
from minikube.diagnose.finding import Finding, command, did_you_mean, listed
from minikube.diagnose.view import READ_SECONDS, ClusterView, remembered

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
        hint = await hint_for(view, RESOURCES[word], name, pod)
        return Finding(f'the {RESOURCES[word].kind} "{name}" does not exist', f"create it, as with {create}{hint}")
    if found := NO_KEY.search(problem):
        key, kind, name = found.groups()
        fix = "add the key, or name one that it has"
        with suppress(MkubeError):
            fix += f": {listed((await view.named(RESOURCES[kind.lower()], name, pod) or {}).get('data') or ())}"
        return Finding(f'the {kind} "{name}" has no key "{key}"', fix)
    return None


async def hint_for(view: ClusterView, resource: Resource[Any], name: str, referrer: Object) -> str:
    """The end of a fix, if what is missing is in another namespace or under a similar name."""
    return await _hint(view, resource, name, key_of(referrer).namespace)


@remembered
async def _hint(view: ClusterView, resource: Resource[Any], name: str, namespace: str) -> str:
    elsewhere, typo = "", ""
    with suppress(MkubeError, TimeoutError):  # It is only a hint, so a refusal leaves no gap in the answer.
        async with asyncio.timeout(READ_SECONDS):
            namesakes = (await view.client.list(resource, Scope(fields=f"metadata.name={name}"))).items
        if places := sorted({key_of(each).namespace for each in namesakes} - {namespace}):
            elsewhere = f"; there is one in the namespace {listed(places)}, but it must be in {namespace}"
    with suppress(MkubeError):
        typo = did_you_mean(name, await view.in_namespace(namespace, resource))
    return elsewhere + typo

"""From a workload or a Service to its pods, and from a pod to a container."""

from typing import Any

import click

from minikube.api.errors import MkubeError
from minikube.api.meta import annotations_of
from minikube.api.resource import Object
from minikube.api.resources import PODS
from minikube.api.well_known import DEFAULT_CONTAINER
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, Selection, get


def resolve(session: ApiSession, word: str) -> tuple[ObjectRef, dict[str, Any]]:
    """POD or TYPE/NAME."""
    return Selection([word] if "/" in word else ["pods", word]).one(session)


def pods_of(target: ObjectRef, obj: Object) -> ObjectRef:
    if target.resource == PODS:
        return target
    from minikube.api import selectors

    selector = (obj.get("spec") or {}).get("selector")
    if not selector:
        raise MkubeError(f"{target} has no selector, so it has no pods; name a pod")
    structured = selector.keys() & {"matchLabels", "matchExpressions"}
    labels = selectors.from_label_selector(selector) if structured else selectors.from_labels(selector)
    return ObjectRef(PODS, target.namespace, labels=str(labels))


def preferred_pod(session: ApiSession, target: ObjectRef, obj: Object) -> dict[str, Any]:
    """An active, ready, running pod if there is one."""
    from minikube.api import pods

    candidates: list[Any] = get(session, pods_of(target, obj))
    if not candidates:
        raise MkubeError(f"{target} has no pods; `mkube why {target}` says why")
    best: dict[str, Any] = max(
        candidates, key=lambda p: (pods.is_active(p), pods.is_ready(p), pods.phase(p) == "Running")
    )
    return best


def choose_container(pod: Object, asked: str | None, *, quiet: bool = False) -> str:
    if chosen := asked or annotations_of(pod).get(DEFAULT_CONTAINER):
        return chosen
    names = [container["name"] for container in pod["spec"]["containers"]]
    names += [f"{container['name']} (init)" for container in pod["spec"].get("initContainers") or ()]
    if len(names) > 1 and not quiet:
        click.echo(f'Defaulted container "{names[0]}" out of: {", ".join(names)}', err=True)
    return str(names[0])

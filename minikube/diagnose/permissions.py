"""The requests of a pod that RBAC refuses, and the role that would allow them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from minikube.api import clock
from minikube.api.meta import key_of
from minikube.api.pods import is_ready
from minikube.client.inspection import Refusal
from minikube.diagnose.finding import Finding
from minikube.diagnose.view import LATELY_SECONDS, ClusterView, remembered

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

LONGEST_NAME = 100


async def examine(view: ClusterView, pod: Pod) -> list[Finding]:
    """One for all the resources that need the same verbs in the same place, so that no role grants more."""
    by_target: dict[tuple[str, bool, str], list[Refusal]] = {}
    for refusal in (await _by_pod(view)).get(pod["metadata"]["uid"], ()):
        resource, slash, subresource = refusal["target"].partition("/")
        target = refusal["path"] or ".".join(filter(None, (resource, refusal["group"]))) + slash + subresource
        by_target.setdefault((refusal["namespace"], bool(refusal["path"]), target), []).append(refusal)
    roles: dict[tuple[str, bool, bool, tuple[str, ...], str], list[str]] = {}
    for (namespace, is_path, target), refused in sorted(by_target.items()):
        # A program that asked once, long ago, and is ready without it, was only finding out what it may do.
        is_past = is_ready(pod) and all(clock.now() - each["time"] > LATELY_SECONDS for each in refused)
        verbs = tuple(sorted(each["verb"] for each in refused))
        # A program that needs one Secret must not be handed the others.
        names = {each["name"] for each in refused}
        secret = names.pop() if target == "secrets" and len(names) == 1 else ""
        roles.setdefault((namespace, is_path, is_past, verbs, secret), []).append(target)
    account = key_of(pod).namespace, pod["spec"].get("serviceAccountName", "default")
    return [
        Finding(
            f'RBAC does not let its ServiceAccount "{account[1]}" {", ".join(verbs)} {", ".join(targets)}'
            + (f" in {namespace}" if namespace else "" if is_path else " at the cluster scope"),
            _grant(account, namespace, verbs, targets, secret, is_path=is_path),
            benign=is_past,
        )
        for (namespace, is_path, is_past, verbs, secret), targets in roles.items()
    ]


def _grant(
    account: tuple[str, str], namespace: str, verbs: Sequence[str], targets: Sequence[str], only: str, *, is_path: bool
) -> str:
    """The pod chose these words, so they are quoted."""
    words = (*([] if namespace == account[0] else account[:1]), account[1], *verbs, targets[0].partition(".")[0], only)
    name = re.sub("[^a-z0-9]+", "-", "-".join(words).lower())[:LONGEST_NAME].strip("-")
    kind, place = ("role", ["-n", namespace]) if namespace else ("clusterrole", [])
    rule = f"--verb={','.join(verbs)}", f"--{'non-resource-url' if is_path else 'resource'}={','.join(targets)}"
    role = shlex.join(["create", kind, name, *rule, *([f"--resource-name={only}"] if only else []), *place])
    subject = f"--serviceaccount={':'.join(account)}"
    binding = shlex.join(["create", f"{kind}binding", name, f"--{kind}={name}", subject, *place])
    return f"if it should be able to, `{'kubectl' if is_path else 'mkube'} {role}` and `mkube {binding}`"


@remembered
async def _by_pod(view: ClusterView) -> Mapping[str, list[Refusal]]:
    by_pod: dict[str, list[Refusal]] = {}
    for refusal in await view.inspect("refusals"):
        by_pod.setdefault(refusal["pod"], []).append(refusal)
    return by_pod

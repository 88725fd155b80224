"""Reading a node's manifests folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from minikube.api import clock, pods, yaml
from minikube.api.errors import Invalid, MkubeError
from minikube.api.kinds import rules_for
from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.api.resources import PODS
from minikube.api.schema import decode, schema_for
from minikube.api.well_known import CONFIG_HASH, CONFIG_SEEN, CONFIG_SOURCE

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

LARGEST_FILE = 3 << 20  # The API would take no larger mirror pod.
KEPT_METADATA = ("name", "namespace", "labels", "annotations")


class Manifests(NamedTuple):
    by_file: dict[Path, Pod]
    problems: list[str]


def read(files: Iterable[Path], node: str, before: dict[Path, Pod]) -> Manifests:
    """A file that has gone bad keeps the pod that it had `before`. Blocks."""
    found = Manifests({}, [])
    first_with_key: dict[Key, Path] = {}
    for file in sorted(files):
        try:
            with file.open("rb") as stream:
                pod, warnings = parse(stream.read(LARGEST_FILE + 1), node)
            found.problems.extend(f"{file.name}: {warning}" for warning in warnings)
        except (MkubeError, OSError) as error:
            outcome = "its pod stays as it was" if file in before else "it is ignored"
            found.problems.append(f"{file.name}: {getattr(error, 'strerror', error)}; {outcome}")
            if file not in before:
                continue
            pod = before[file]
        if (first := first_with_key.setdefault(key_of(pod), file)) == file:
            found.by_file[file] = pod
        else:
            found.problems.append(f"{file.name}: {first.name} already has the pod {key_of(pod)}; it is ignored")
    return found


def parse(data: bytes, node: str) -> tuple[Pod, list[str]]:
    """The pod as the node runs it, and warnings. Its uid changes with its content, but not with the file's layout."""
    if len(data) > LARGEST_FILE:
        raise MkubeError(f"it is larger than {LARGEST_FILE >> 20} MiB")
    loaded = yaml.load(data)
    if not (objects := yaml.objects(loaded.documents)):
        raise MkubeError("it holds 0 objects, and must hold one Pod")
    if (kind := (objects[0].get("apiVersion"), objects[0].get("kind"))) != ("v1", "Pod"):
        raise MkubeError(f"it has apiVersion {kind[0]} and kind {kind[1]}, and must have v1 and Pod")
    given, unknown = decode(schema_for(PODS), objects[0])
    metadata = {name: value for name, value in given.get("metadata", {}).items() if name in KEPT_METADATA}
    if not metadata.get("name"):
        raise MkubeError("it has no metadata.name")
    metadata |= {"name": f"{metadata['name']}-{node}", "namespace": metadata.get("namespace") or "default"}
    pod: Any = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {**given.get("spec", {}), "nodeName": node},
    }
    uid = metadata["uid"] = hashlib.sha256(json.dumps(pod, sort_keys=True).encode()).hexdigest()[:32]
    metadata.setdefault("annotations", {}).update(
        {CONFIG_HASH: uid, CONFIG_SOURCE: "file", CONFIG_SEEN: clock.timestamp()}
    )
    pod["spec"].setdefault("tolerations", []).append({"operator": "Exists", "effect": "NoExecute"})
    rules = rules_for(PODS)
    rules.default(pod)
    rules.prepare_create(pod)
    if causes := rules.validate(pod):
        raise Invalid.of("Pod", "", metadata["name"], causes)
    if referred := pods.api_reference(pod):
        raise MkubeError(f"static pods may not reference {referred}")
    unread = [f"it holds {len(objects)} objects, and only the first is read"] if objects[1:] else []
    return cast("Pod", pod), [*unread, *loaded.duplicates, *unknown, *rules.warnings(pod)]

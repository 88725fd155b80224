"""The downward API: a pod's own fields and resources, for its variables and files."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from minikube.api import clock, pods, quantity
from minikube.api.errors import MkubeError
from minikube.api.meta import annotations_of, labels_of
from minikube.api.well_known import CONFIG_SEEN, CONFIG_SOURCE

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, ResourceFieldSelector

MAPPING = re.compile(r"metadata\.(labels|annotations)(?:\['(.*)'\])?")
ESCAPES = {character: f"\\{letter}" for character, letter in zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True)}


@dataclass(frozen=True, slots=True)
class DownwardApi:
    pod: Pod
    pod_ip: str
    host_ip: str
    allocatable: Mapping[str, str]
    seen_at: float = 0

    def field(self, path: str) -> str:
        if named := MAPPING.fullmatch(path):
            entries = labels_of(self.pod) if named[1] == "labels" else self._annotations()
            if named[2] is not None:
                return entries.get(named[2], "")
            return "\n".join(f"{key}={_quoted(entries[key])}" for key in sorted(entries))
        metadata, spec = self.pod["metadata"], self.pod["spec"]
        fields = {
            "metadata.name": metadata["name"],
            "metadata.namespace": metadata["namespace"],
            "metadata.uid": metadata["uid"],
            "spec.nodeName": spec["nodeName"],
            "spec.serviceAccountName": spec.get("serviceAccountName", ""),
            "status.hostIP": self.host_ip,
            "status.hostIPs": self.host_ip,
            "status.podIP": self.pod_ip,
            "status.podIPs": self.pod_ip,
        }
        if path not in fields:
            raise MkubeError(f"unsupported fieldPath: {path}")
        return fields[path]

    def _annotations(self) -> dict[str, str]:
        """With the two that a kubelet adds to its own copy of a pod. A static pod has them already."""
        seen = clock.micro_timestamp(self.seen_at).replace("Z", "000Z")
        return {CONFIG_SEEN: seen, CONFIG_SOURCE: "api", **annotations_of(self.pod)}

    def resource(self, selector: ResourceFieldSelector, own_container: str = "") -> str:
        """A request or a limit in units of the divisor, rounded up. A limit of 0, or none, is the pod's or node's."""
        spec, wanted = self.pod["spec"], selector.get("containerName") or own_container
        container = next((c for c in pods.containers(spec) if c["name"] == wanted), None)
        if container is None:
            raise MkubeError(f"container {wanted} not found")
        side, _, name = selector["resource"].partition(".")
        resources = container.get("resources", {})
        sources: list[Mapping[str, str]]
        if side == "limits":
            sources = [resources.get("limits", {}), spec.get("resources", {}).get("limits", {}), self.allocatable]
        else:
            sources = [resources.get("requests", {})]
        amounts = (quantity.parse(source.get(name, "0")) for source in sources)
        divisor = quantity.parse(selector.get("divisor", "1")) or 1
        return str(math.ceil(next(filter(None, amounts), 0) / divisor))


def _quoted(text: str) -> str:
    """As Go's `strconv.Quote`, since programs read these files with `strconv.Unquote`."""
    return f'"{"".join(map(_escaped, text))}"'


def _escaped(character: str) -> str:
    if character in ESCAPES or character.isprintable():
        return ESCAPES.get(character, character)
    code = ord(character)
    return f"\\x{code:02x}" if code < 0x80 else f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"

"""What a node is told about itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minikube.api.types.core import Taint


@dataclass(frozen=True)
class NodeSettings:
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: Sequence[Taint] = ()  # Set when the Node is made; after that they are the user's.
    cpu: str | None = None  # Quantities. The machine's own by default.
    memory: str | None = None
    max_pods: int = 250
    lease_seconds: float = 4  # Between renewals. The lease lasts three times as long.
    port: int = 0  # Of the kubelet's API. A fake node has none.
    machine_address: str = ""  # Where API servers in other processes reach that port.

    @property
    def lease_duration(self) -> int:
        return max(round(3 * self.lease_seconds), 1)

"""What mkube's API server knows that no object shows. `GET /inspect/TOPIC` gives a list of one of these types."""

from typing import Literal, TypedDict

PATH = "/inspect"
Topic = Literal["refusals", "webhooks", "machines", "listeners"]
SLOW_CALL = "its latest call was slow"  # How the problem of a webhook that does answer begins.


class Refusal(TypedDict):
    """A request that a pod made with its own token, and that RBAC would still refuse."""

    pod: str  # Its uid.
    time: float  # Of the latest such request.
    verb: str
    group: str
    target: str  # "pods", "pods/log", or empty for a `path`.
    namespace: str
    name: str  # Of the object, if it only ever asked for one.
    path: str


class WebhookProblem(TypedDict):
    """A webhook that cannot be reached now, or whose latest call failed or was slow."""

    kind: str  # Of its configuration, or CustomResourceDefinition.
    name: str
    webhook: str  # Empty for a conversion webhook.
    problem: str


class DiskUser(TypedDict):
    kind: Literal["pod", "volume", "images", "snapshots", "others"]
    name: str  # A pod's uid, or a volume's name.
    size: int


class Machine(TypedDict, total=False):
    nodes: list[str]
    is_server: bool  # Whether this API server runs on it.
    error: str  # Why the rest is missing.
    folder: str
    is_full: bool
    disk_users: list[DiskUser]  # The largest first. Measured only while the disk is nearly full.
    images: dict[str, str]  # The id of each, by its full name.
    pulled: list[str]  # Those of them that came from a registry.


async def unknown_machine() -> Machine:
    """For a server or a kubelet that has no cluster's folder."""
    return {}


class Listener(TypedDict):
    """A TCP port on which the pod that the query names by `namespace` and `name` listens."""

    port: int
    is_loopback: bool  # Whether it does so only there.

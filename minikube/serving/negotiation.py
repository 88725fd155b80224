"""Choosing the protocol of an exec, attach or port-forward."""

from collections.abc import Sequence

from minikube.api.errors import BadRequest
from minikube.serving.request import Request
from minikube.serving.upgrade import SPDY, offered_protocols


def negotiate(request: Request, over_websocket: Sequence[str], over_spdy: Sequence[str]) -> str:
    """The first protocol that the client offers and the server speaks. "" stands for a client that names none."""
    if not request.is_websocket and request.header(b"upgrade").upper() != SPDY:
        raise BadRequest("Upgrade request required")
    offered, supported = offered_protocols(request), over_websocket if request.is_websocket else over_spdy
    for name in offered:
        if name in supported:
            return name
    raise BadRequest(f"unable to upgrade: the client offers {offered}, and the server speaks {list(supported)}")

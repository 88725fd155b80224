"""Choosing the protocol of an exec, attach or port-forward."""

from collections.abc import Sequence

from minikube.api.errors import BadRequest
from minikube.apiserver.http.call import Call
from minikube.apiserver.http.upgrade import SPDY, offered_protocols


def negotiate(call: Call, over_websocket: Sequence[str], over_spdy: Sequence[str]) -> str:
    """The first protocol that the client offers and the server speaks. "" stands for a client that names none."""
    if not call.is_websocket and call.header(b"upgrade").upper() != SPDY:
        raise BadRequest("Upgrade request required")
    offered, spoken = offered_protocols(call), over_websocket if call.is_websocket else over_spdy
    for name in offered:
        if name in spoken:
            return name
    raise BadRequest(f"unable to upgrade: the client offers {offered}, and the server speaks {list(spoken)}")

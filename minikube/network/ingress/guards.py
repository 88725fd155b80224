"""What a request must satisfy before a route passes it on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote

from minikube.api import ingresses
from minikube.api.ingresses import ALLOW_LISTS, DENY_LISTS, Unenforced, source_ranges
from minikube.api.meta import key_of
from minikube.network.addresses import Network, is_among
from minikube.network.ingress.errors import HttpError
from minikube.network.ingress.messages import ClientInfo, ProxiedRequest

if TYPE_CHECKING:
    from minikube.api.types.networking import Ingress


@dataclass(frozen=True)
class Guard:
    closed: str = ""  # Why nobody passes, if so.
    allowed: Sequence[Network] = ()  # Empty allows all.
    denied: Sequence[Network] = ()
    https_only: bool = False

    def check(self, request: ProxiedRequest, origin: ClientInfo, https_port: int) -> None:
        """Raises HttpError."""
        if self.closed:
            raise HttpError(503, self.closed)
        if self.https_only and origin.scheme != b"https":
            port = "" if https_port == 443 else f":{https_port}"
            target = quote(request.path + request.query, "/%?:@!$&'()*+,;=[]")
            raise HttpError(308, "use HTTPS", f"https://{quote(request.host, '[]:')}{port}{target}")
        source = origin.address.decode()
        if not source or is_among(source, self.denied) or (self.allowed and not is_among(source, self.allowed)):
            raise HttpError(403, f"the Ingress does not admit requests from {source}")


def closed_by(ingress: Ingress, cause: Unenforced | str) -> Guard:
    return Guard(closed=f"the Ingress {key_of(ingress)} is not served, because {cause}")


def guard_of(ingress: Ingress, *, has_tls: bool) -> Guard | None:
    if cause := next(ingresses.unenforced(ingress), None):
        return closed_by(ingress, cause)
    settings = ingresses.settings_of(ingress)
    allowed, denied = source_ranges(settings, *ALLOW_LISTS), source_ranges(settings, *DENY_LISTS)
    https_only = ingresses.is_https_only(ingress, has_tls=has_tls)
    return Guard("", allowed, denied, https_only) if allowed or denied or https_only else None

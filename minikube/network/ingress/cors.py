"""Cross-origin resource sharing, as ingress-nginx's `enable-cors` does it."""

import re
from collections.abc import Mapping

from minikube.api.ingresses import is_true, items_of
from minikube.network.ingress.errors import HttpError
from minikube.network.ingress.filters import HeaderChanges
from minikube.network.ingress.model import Forwarding

DEFAULTS = {
    "cors-allow-origin": "*",
    "cors-allow-credentials": "true",
    "cors-allow-methods": "GET, PUT, POST, DELETE, PATCH, OPTIONS",
    "cors-allow-headers": "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,"
    "Range,Authorization",
    "cors-expose-headers": "",
    "cors-max-age": "1728000",
}
VARY = HeaderChanges(add=[("Vary", "Origin")])


class Cors:
    """A `model.Filter`."""

    def __init__(self, given: Mapping[str, str]) -> None:
        settings = DEFAULTS | {name: value for name, value in given.items() if value}
        origins = items_of(settings["cors-allow-origin"])
        patterns = "|".join(re.escape(origin).replace(r"\*", "[-a-z0-9]+") for origin in origins)
        self._origins = None if "*" in origins else re.compile(patterns.encode(), re.IGNORECASE)
        headers = {
            "Access-Control-Allow-Credentials": "true" if is_true(settings, "cors-allow-credentials") else "",
            "Access-Control-Allow-Methods": settings["cors-allow-methods"],
            "Access-Control-Allow-Headers": settings["cors-allow-headers"],
            "Access-Control-Expose-Headers": settings["cors-expose-headers"],
            "Access-Control-Max-Age": settings["cors-max-age"],
        }
        self._fixed = HeaderChanges((name, " ".join(value.split())) for name, value in headers.items() if value)

    def apply(self, forwarding: Forwarding) -> None:
        origin = b"*"
        if self._origins:
            forwarding.response_editors += (VARY,)
            origin = forwarding.request.values.get(b"origin", b"").strip()
            if not origin or not self._origins.fullmatch(origin):
                return
        forwarding.response_editors += (HeaderChanges([("Access-Control-Allow-Origin", origin.decode())]), self._fixed)
        if forwarding.request.method == b"OPTIONS":
            raise HttpError(204, "the origin is allowed")

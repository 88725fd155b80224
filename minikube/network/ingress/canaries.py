"""Which requests a canary Ingress takes from its main one: by header, else by cookie, else by weight."""

import random
from collections.abc import Mapping

from minikube.network.ingress.messages import ProxiedRequest
from minikube.network.patterns import Pattern

CHOICES = {b"always": True, b"never": False}


class CanaryRule:
    def __init__(self, settings: Mapping[str, str]) -> None:
        """Raises ValueError for an invalid header pattern."""
        self._header = settings.get("canary-by-header", "").lower().encode()
        self._value = settings.get("canary-by-header-value", "").encode()
        pattern = settings.get("canary-by-header-pattern")
        self._pattern = Pattern(pattern, ignore_case=False) if pattern and not self._value else None
        self._cookie = settings.get("canary-by-cookie", "").lower().encode()
        self._weight = int(settings.get("canary-weight", 0))
        self._total = max(int(settings.get("canary-weight-total", 0)), 100)

    def takes(self, request: ProxiedRequest) -> bool:
        for choose in (self._by_header, self._by_cookie):
            if (choice := choose(request)) is not None:
                return choice
        return random.randrange(self._total) < self._weight

    def _by_header(self, request: ProxiedRequest) -> bool | None:
        if self._header not in request.values:
            return None
        value = request.values[self._header].strip()
        if self._value:
            return value == self._value or None
        if self._pattern:
            return bool(self._pattern.search(value.decode(errors="replace"))) or None
        return CHOICES.get(value)

    def _by_cookie(self, request: ProxiedRequest) -> bool | None:
        for cookie in request.values.get(b"cookie", b"").split(b";") if self._cookie else ():
            name, _, value = cookie.partition(b"=")
            if name.strip().lower() == self._cookie:
                return CHOICES.get(value.strip())
        return None

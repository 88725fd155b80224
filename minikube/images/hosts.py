"""Where a registry's images are asked for, as --registry-mirror and --insecure-registry say."""

import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_network
from typing import NamedTuple

from minikube.images.image import ImageError
from minikube.images.reference import DOCKER_HUB, REGISTRY

_MIRROR = re.compile(r"(?:([^=/]+)=)?(https?://[^/].*)")


class Mirror(NamedTuple):
    registry: str  # Or "*" for all.
    url: str

    @classmethod
    def parse(cls, text: str) -> "Mirror":
        """From REGISTRY=URL, or a URL alone for Docker Hub."""
        if not (parts := _MIRROR.fullmatch(text)) or not (parts[1] in (None, "*") or REGISTRY.fullmatch(parts[1])):
            raise ImageError("a mirror is a URL that begins with https:// or http://, or REGISTRY=URL")
        return cls(DOCKER_HUB if parts[1] in (None, "index.docker.io") else parts[1].lower(), parts[2])


def is_host_or_range(text: str) -> bool:
    with suppress(ValueError):
        return bool(ip_network(text, strict=False) if "/" in text else REGISTRY.fullmatch(text))
    return False


class RegistryHosts(NamedTuple):
    mirrors: Sequence[str] = ()  # As `Mirror.parse` takes them.
    insecure: Sequence[str] = ()  # HOST for any port, HOST:PORT, or a range of addresses.

    def mirrors_of(self, registry: str) -> list[str]:
        return [each.url for each in map(Mirror.parse, self.mirrors) if each.registry in (registry.lower(), "*")]

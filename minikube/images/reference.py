"""Image names, by Docker's rules: `nginx` is docker.io/library/nginx:latest."""

import re
from typing import NamedTuple

from minikube.images.image import InvalidReference

DOCKER_HUB = "docker.io"
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")

_LABEL = r"[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*"
REGISTRY = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9a-fA-F:]+\])(?::[0-9]{{1,5}})?")
_COMPONENT = re.compile(r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_MAX_NAME_LENGTH = 255


class Reference(NamedTuple):
    registry: str
    path: str
    version: str  # A tag, or a digest, which wins if both were given.

    @property
    def repository(self) -> str:
        return f"{self.registry}/{self.path}"

    @property
    def has_digest(self) -> bool:
        return ":" in self.version

    def __str__(self) -> str:
        return f"{self.repository}{'@' if self.has_digest else ':'}{self.version}"


def parse(text: str) -> Reference:
    def invalid(why: str) -> InvalidReference:
        return InvalidReference(f'couldn\'t parse image name "{text[:300]}": invalid reference format: {why}')

    name, at, digest = text.partition("@")
    tag = "latest"
    if ":" in name.rpartition("/")[2]:
        name, _, tag = name.rpartition(":")
    registry, slash, path = name.partition("/")
    if not slash or not ("." in registry or ":" in registry or registry == "localhost" or registry != registry.lower()):
        registry, path = DOCKER_HUB, name
    if registry == "index.docker.io":
        registry = DOCKER_HUB
    if registry == DOCKER_HUB and "/" not in path:
        path = f"library/{path}"
    if max(len(registry), len(path)) > _MAX_NAME_LENGTH:
        raise invalid(f"repository name must not be more than {_MAX_NAME_LENGTH} characters")
    if not REGISTRY.fullmatch(registry):
        raise invalid("the registry must be a host name or an address, with an optional port")
    if not all(map(_COMPONENT.fullmatch, path.split("/"))):
        if path != path.lower():
            raise invalid(f"repository name ({path}) must be lowercase")
        raise invalid("a repository name is letters and digits, separated by '/', '.', '_' or '-'")
    if not _TAG.fullmatch(tag):
        raise invalid("a tag is at most 128 letters, digits, '_', '.' and '-'")
    if at and not DIGEST.fullmatch(digest):
        raise invalid("a digest is 'sha256:' and 64 hexadecimal digits")
    return Reference(registry, path, digest or tag)

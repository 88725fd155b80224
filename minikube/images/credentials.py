"""Registry passwords, from a pull secret or from the user's Docker configuration."""

import base64
import json
import logging
import os
import subprocess
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from minikube.images.image import Credentials, ImageError
from minikube.images.reference import DOCKER_HUB, parse

REFRESH_TOKEN = "<token>"  # Docker's user name for a password that is an OAuth refresh token.

_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")
_HUB_KEY = "https://index.docker.io/v1/"


def from_docker_config(content: bytes, image: str) -> list[Credentials]:
    """What a config.json or .dockercfg holds for this image, the most specific entry first."""
    return _matching(_parse(content, "the pull secret"), parse(image).repository)


def from_docker_login(repository: str) -> list[Credentials]:
    """What `docker login` has stored. Blocks, as it may have to ask a credential helper."""
    path = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker")) / "config.json"
    try:
        config = _parse(path.read_bytes().strip() or b"{}", str(path))
    except OSError:
        return []
    registry = repository.partition("/")[0]
    key = _HUB_KEY if registry == DOCKER_HUB else registry
    helpers = config.get("credHelpers")
    helper = (helpers.get(key) if isinstance(helpers, dict) else None) or config.get("credsStore")
    return [*_matching({"auths": config.get("auths", {})}, repository), *(_ask_helper(helper, key) if helper else [])]


def _parse(content: bytes, source: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(config := json.loads(content), dict):
            return config
    raise ImageError(f"{source} is not a Docker configuration: it must be a JSON object")


def _matching(config: dict[str, Any], repository: str) -> list[Credentials]:
    entries = config.get("auths", config)
    keys = sorted(entries, key=lambda key: (key.count("*"), -len(key))) if isinstance(entries, dict) else []
    return [found for key in keys if _matches(key, repository) and (found := _credentials(entries[key]))]


def _matches(key: str, repository: str) -> bool:
    """As in Kubernetes: a `*` stands for one label of the host name, and a path is a prefix."""
    host, _, path = key.split("://")[-1].partition("/")
    registry, _, wanted = repository.partition("/")
    prefix = [part for part in path.split("/") if part]
    if prefix[:1] in (["v1"], ["v2"]):
        del prefix[0]
    host = DOCKER_HUB if host in _HUB_ALIASES else host
    patterns, labels = host.replace(":", ".:").split("."), registry.replace(":", ".:").split(".")
    same_host = host == registry or (len(patterns) == len(labels) and all(map(fnmatchcase, labels, patterns)))
    return same_host and wanted.split("/")[: len(prefix)] == prefix


def _credentials(entry: Any) -> Credentials | None:
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        if token := entry.get("identitytoken"):
            return Credentials(REFRESH_TOKEN, str(token))
        if entry.get("auth"):
            return Credentials(*base64.b64decode(entry["auth"] + "==").decode().split(":", 1))
        return Credentials(str(entry["username"]), str(entry["password"]))
    return None


def _ask_helper(helper: str, key: str) -> list[Credentials]:
    command = [f"docker-credential-{helper}", "get"]
    try:
        output = subprocess.run(command, input=key.encode(), capture_output=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        logging.getLogger(__name__).warning("pulling without the login that %s keeps: %s", command[0], error)
        return []
    with suppress(ValueError, KeyError, TypeError):  # It has none for this registry.
        answer = json.loads(output)
        return [Credentials(answer["Username"], answer["Secret"])]
    return []

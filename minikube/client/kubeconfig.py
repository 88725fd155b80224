"""Where an API server is and how to prove who we are, as a kubeconfig says it."""

from __future__ import annotations

import base64
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from minikube.api.errors import MkubeError

if TYPE_CHECKING:
    import ssl

# A cluster extension that lists further API servers, tried in turn when one stops answering.
OTHER_SERVERS = "mkube.io/other-servers"


class ClientConfig(NamedTuple):
    servers: tuple[str, ...] = ("http://mkube",)
    socket: Path | None = None  # With a Unix socket, the server's name is only a formality.
    tls: ssl.SSLContext | None = None
    token: str = ""
    namespace: str = "default"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}


def load(path: Path, context_name: str | None = None) -> ClientConfig:
    import ssl

    config = read(path)
    context = _entry(path, config, "context", context_name or config.get("current-context"))
    cluster = _entry(path, config, "cluster", context.get("cluster"))
    user = _entry(path, config, "user", context["user"]) if context.get("user") else {}
    if unsupported := user.keys() & {"exec", "auth-provider", "password"}:
        raise MkubeError(f"{path} logs in by {unsupported.pop()}, which mkube cannot; use a token or a certificate")
    if not cluster.get("server"):
        raise MkubeError(f"{path} names no server for the cluster {context['cluster']}; add one")
    others = [e["extension"] for e in cluster.get("extensions") or () if e.get("name") == OTHER_SERVERS]
    try:
        tls = tls_client(*(_pem(path, *item) for item in _credentials(cluster, user)))
        token = (path.parent / user["tokenFile"]).read_text() if user.get("tokenFile") else user.get("token", "")
    except (OSError, ValueError) as error:
        raise MkubeError(f"cannot use the credentials in {path}: {error}; get a fresh kubeconfig") from error
    if cluster.get("insecure-skip-tls-verify"):
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    servers = (cluster["server"], *(others[0]["servers"] if others else ()))
    return ClientConfig(servers, None, tls, token.strip(), context.get("namespace") or "default")


def read(path: Path) -> dict[str, Any]:
    import yaml

    try:
        config = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise MkubeError(f"cannot read the kubeconfig {path}: {error.strerror}; check the path") from error
    except yaml.YAMLError as error:
        raise MkubeError(f"the kubeconfig {path} is not valid YAML: {error}") from error
    if not isinstance(config, dict):
        raise MkubeError(f"{path} is not a kubeconfig: it has no clusters, users and contexts")
    return config


def tls_client(authority: str, certificate: str = "", key: str = "") -> ssl.SSLContext:
    """From PEM texts. With no authority, the machine's own are trusted."""
    import ssl

    tls = ssl.create_default_context(cadata=authority or None)
    if certificate:
        present(tls, certificate + "\n" + key)
    return tls


def present(tls: ssl.SSLContext, certificate_and_key: str) -> None:
    """`ssl` loads keys only from files, so give it one that never touches a disk."""
    import ctypes  # conda's Python has no os.memfd_create.

    close_on_exec = 1
    if (fd := ctypes.CDLL(None, use_errno=True).memfd_create(b"key", close_on_exec)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with open(fd, "wb", buffering=0) as file:
        file.write(certificate_and_key.encode())
        tls.load_cert_chain(f"/proc/self/fd/{fd}", password="")  # With none, OpenSSL might prompt for one.


def _credentials(cluster: Mapping[str, Any], user: Mapping[str, Any]) -> list[tuple[Mapping[str, Any], str]]:
    return [(cluster, "certificate-authority"), (user, "client-certificate"), (user, "client-key")]


def _pem(path: Path, entry: Mapping[str, Any], field: str) -> str:
    if inline := entry.get(f"{field}-data"):
        return base64.b64decode(inline).decode()
    return (path.parent / str(entry[field])).read_text() if entry.get(field) else ""


def _entry(path: Path, config: Mapping[str, Any], kind: str, name: str | None) -> Mapping[str, Any]:
    entries = {e.get("name"): e.get(kind) or {} for e in config.get(f"{kind}s") or () if isinstance(e, dict)}
    if name not in entries:
        known = ", ".join(map(str, entries)) or "none"
        raise MkubeError(f'{path} has no {kind} named "{name or ""}"; it has: {known}')
    found: Mapping[str, Any] = entries[name]
    return found

"""The certificate for each host, from the Secret that its Ingress names."""

from __future__ import annotations

import base64
import ssl
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from minikube.api.ingresses import is_ours, oldest_first
from minikube.api.resource import Key
from minikube.client.events import Recorder
from minikube.client.informer import Informer
from minikube.client.kubeconfig import load_key_pair
from minikube.network.ingress.routes import host_patterns, secrets_by_host

if TYPE_CHECKING:
    from minikube.api.types.core import Secret
    from minikube.api.types.networking import Ingress, IngressClass

_server_names: WeakKeyDictionary[object, str] = WeakKeyDictionary()


def sni_context(
    ingresses: Informer[Ingress], classes: Informer[IngressClass], secrets: Informer[Secret], events: Recorder
) -> ssl.SSLContext:
    """A context that picks the certificate for the host that each handshake names."""

    def context_for(host: str) -> ssl.SSLContext:
        for pattern in host_patterns(host):
            for ingress in oldest_first(
                i for i in ingresses.index(secrets_by_host)[pattern] if is_ours(i, classes.all())
            ):
                key = Key(ingress["metadata"]["namespace"], secrets_by_host(ingress)[pattern])
                secret = secrets.get(key)
                if secret and (context := context_of(secret)):
                    return context
                fault = "holds no matching tls.crt and tls.key" if secret else "does not exist"
                events.warning(ingress, "InvalidCertificate", f"the Secret {key} {fault}; a self-signed one is used")
        return _self_signed()

    return choosing_by_name(context_for)


def choosing_by_name(context_for: Callable[[str], ssl.SSLContext | None]) -> ssl.SSLContext:
    """A handshake for a name that has no context is refused."""

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, host: str | None, _: object) -> int | None:
        name = _server_names[connection] = (host or "").lower()
        if (chosen := context_for(name)) is None:
            return ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME
        connection.context = chosen
        return None

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = choose
    return context


def server_name(connection: ssl.SSLObject | None) -> str:
    """The name that the client asked for, which `ssl` does not keep on the server's side."""
    return _server_names.get(connection, "") if connection else ""


def context_of(secret: Secret) -> ssl.SSLContext | None:
    """None unless it holds a certificate and its key."""
    data = secret.get("data", {})
    return _from_secret(data.get("tls.crt", ""), data.get("tls.key", ""))


@lru_cache(maxsize=256)
def _from_secret(certificate: str, key: str) -> ssl.SSLContext | None:
    try:
        return _from_pem(base64.b64decode(certificate) + b"\n" + base64.b64decode(key))
    except (ValueError, ssl.SSLError):
        return None


def _from_pem(pem: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_key_pair(context, pem.decode(errors="replace"))
    return context


@cache
def _self_signed() -> ssl.SSLContext:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=mkube Ingress default certificate")
    start, end = now - timedelta(days=1), now + timedelta(days=3650)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), start, end)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    return _from_pem(certificate + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))

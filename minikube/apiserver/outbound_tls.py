"""TLS to webhooks and aggregated servers. It accepts the certificates that Go accepts, and refuses in Go's words."""

import base64
import re
import ssl
from contextlib import closing, suppress
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

from minikube.client.http1 import Dial
from minikube.client.kubeconfig import load_key_pair
from minikube.tls import verify_as_go

CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
# Level 1 allows the RSA keys of 1,024 bits that Go does.
CIPHERS = "@SECLEVEL=1:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES"
# OpenSSL's X509_V_ERR codes.
UNKNOWN_AUTHORITY, OUT_OF_DATE, WRONG_USAGE, WRONG_NAME = (2, 7, 18, 19, 20, 21), (9, 10), (26,), (62, 64)


@lru_cache(maxsize=32)
def client(ca_bundle: str | None, credential: str = "", *, check_name: bool = True) -> ssl.SSLContext:
    """`ca_bundle` is base64. If it is empty the machine's CAs are trusted, and if None anybody is."""
    tls = verify_as_go(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    tls.set_ciphers(CIPHERS)
    tls.check_hostname = check_name and ca_bundle is not None
    tls.hostname_checks_common_name = False
    if ca_bundle is None:
        tls.verify_mode = ssl.CERT_NONE
    elif ca_bundle:
        for block in CERTIFICATE.findall(base64.b64decode(ca_bundle)):
            with suppress(ssl.SSLError):  # Go skips what it cannot parse.
                tls.load_verify_locations(cadata=block.decode())
        if not tls.cert_store_stats()["x509"]:
            raise ValueError("unable to load root certificates: unable to parse bytes as PEM block")
    else:
        tls.load_default_certs()
    if credential:
        load_key_pair(tls, credential)
    return tls


async def explain(error: ssl.SSLCertVerificationError, name: str, ca_bundle: str | None, dial: Dial) -> str:
    if error.verify_code in UNKNOWN_AUTHORITY:
        return "certificate signed by unknown authority"
    if error.verify_code in OUT_OF_DATE:
        return "certificate has expired or is not yet valid"
    if error.verify_code in WRONG_USAGE:
        return "certificate specifies an incompatible key usage"
    if error.verify_code in WRONG_NAME:
        # A failed handshake does not give the certificate, so make another, on which nothing is sent.
        with suppress(OSError), closing((await dial())[1]) as writer:
            await writer.start_tls(client(ca_bundle, check_name=False), server_hostname=name)
            return _wrong_name(writer.get_extra_info("peercert"), name)
    return error.verify_message


def _wrong_name(certificate: dict[str, Any], name: str) -> str:
    alternatives = certificate.get("subjectAltName", ())
    wanted = "DNS"
    with suppress(ValueError):
        ip_address(name)
        wanted = "IP Address"
    if valid := [value for kind, value in alternatives if kind == wanted]:
        return f"certificate is valid for {', '.join(valid)}, not {name}"
    if wanted != "DNS":
        return f"cannot validate certificate for {name} because it doesn't contain any IP SANs"
    if not alternatives and (("commonName", name),) in certificate["subject"]:
        return "certificate relies on legacy Common Name field, use SANs instead"
    return f"certificate is not valid for any names, but wanted to match {name}"

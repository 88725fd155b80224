"""JSON Web Tokens, signed with ES256 or RS256. `cryptography` is imported only when the first is needed."""

from __future__ import annotations

import base64
import hashlib
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import orjson

from minikube.api.errors import MkubeError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

WIDTH = 32  # Bytes in a P-256 coordinate, and in each half of a signature.


class Signer:
    def __init__(self, pem: bytes | None) -> None:
        """Without a key, one is made that lasts as long as the process."""
        self._pem = pem
        # A pod sends the same token with every request, and checking a signature takes 100 µs.
        self.claims_of = lru_cache(maxsize=4096)(self._claims_of)

    def sign(self, claims: dict[str, Any]) -> str:
        from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils
        from cryptography.hazmat.primitives.hashes import SHA256

        header = {name: self.public_key[name] for name in ("alg", "kid")}
        message = f"{_encode(orjson.dumps(header))}.{_encode(orjson.dumps(claims))}"
        if isinstance(self._key, rsa.RSAPrivateKey):
            return f"{message}.{_encode(self._key.sign(message.encode(), padding.PKCS1v15(), SHA256()))}"
        r, s = utils.decode_dss_signature(self._key.sign(message.encode(), ec.ECDSA(SHA256())))
        return f"{message}.{_encode(r.to_bytes(WIDTH) + s.to_bytes(WIDTH))}"

    @cached_property
    def public_key(self) -> dict[str, str]:
        """As a JSON Web Key."""
        from cryptography.hazmat.primitives.asymmetric import rsa

        numbers = self._key.public_key().public_numbers()
        if isinstance(numbers, rsa.RSAPublicNumbers):
            kind = {"kty": "RSA", "alg": "RS256"}
            parts = {name: n.to_bytes((n.bit_length() + 7) // 8) for name, n in (("n", numbers.n), ("e", numbers.e))}
        else:
            kind = {"kty": "EC", "crv": "P-256", "alg": "ES256"}
            parts = {"x": numbers.x.to_bytes(WIDTH), "y": numbers.y.to_bytes(WIDTH)}
        kid = _encode(hashlib.sha256(b"".join(parts.values())).digest())
        return {"use": "sig", "kid": kid, **kind, **{name: _encode(part) for name, part in parts.items()}}

    def _claims_of(self, token: str) -> Any:
        """Raises ValueError unless this signed it. The header is never read, so it cannot choose the algorithm."""
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils
        from cryptography.hazmat.primitives.hashes import SHA256

        header, payload, encoded = token.split(".")
        message, signature, key = f"{header}.{payload}".encode(), _decode(encoded), self._key.public_key()
        if _encode(signature) != encoded:
            raise ValueError("malformed signature")
        try:
            if isinstance(key, rsa.RSAPublicKey):
                key.verify(signature, message, padding.PKCS1v15(), SHA256())
            elif len(signature) == 2 * WIDTH:
                der = utils.encode_dss_signature(int.from_bytes(signature[:WIDTH]), int.from_bytes(signature[WIDTH:]))
                key.verify(der, message, ec.ECDSA(SHA256()))
            else:
                raise ValueError("malformed signature")
        except InvalidSignature:
            raise ValueError("wrong signature") from None
        return orjson.loads(_decode(payload))

    @cached_property
    def _key(self) -> EllipticCurvePrivateKey | RSAPrivateKey:
        from cryptography.hazmat.primitives.asymmetric import ec, rsa
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        if self._pem is None:
            return ec.generate_private_key(ec.SECP256R1())
        key = load_pem_private_key(self._pem, password=None)
        if isinstance(key, rsa.RSAPrivateKey):
            return key
        if not isinstance(key, ec.EllipticCurvePrivateKey) or not isinstance(key.curve, ec.SECP256R1):
            raise MkubeError("the key that signs ServiceAccount tokens must be an RSA or ECDSA P-256 key")
        return key


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")

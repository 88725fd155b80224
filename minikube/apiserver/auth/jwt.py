"""JSON Web Tokens, signed with ES256. `cryptography` is imported only when the first is needed."""

from __future__ import annotations

import base64
import hashlib
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import orjson

from minikube.api.errors import MkubeError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

ALGORITHM = "ES256"
WIDTH = 32  # Bytes in a P-256 coordinate, and in each half of a signature.


class Signer:
    def __init__(self, pem: bytes | None) -> None:
        """Without a key, one is made that lasts as long as the process."""
        self._pem = pem
        # A pod sends the same token with every request, and checking a signature takes 100 µs.
        self.claims_of = lru_cache(maxsize=4096)(self._claims_of)

    def sign(self, claims: dict[str, Any]) -> str:
        from cryptography.hazmat.primitives.asymmetric import ec, utils
        from cryptography.hazmat.primitives.hashes import SHA256

        header = {"alg": ALGORITHM, "kid": self.public_key["kid"]}
        message = f"{_encode(orjson.dumps(header))}.{_encode(orjson.dumps(claims))}"
        r, s = utils.decode_dss_signature(self._key.sign(message.encode(), ec.ECDSA(SHA256())))
        return f"{message}.{_encode(r.to_bytes(WIDTH) + s.to_bytes(WIDTH))}"

    @cached_property
    def public_key(self) -> dict[str, str]:
        """As a JSON Web Key."""
        point = self._key.public_key().public_numbers()
        x, y = point.x.to_bytes(WIDTH), point.y.to_bytes(WIDTH)
        name = _encode(hashlib.sha256(x + y).digest())
        return {
            "use": "sig",
            "kty": "EC",
            "kid": name,
            "crv": "P-256",
            "alg": ALGORITHM,
            "x": _encode(x),
            "y": _encode(y),
        }

    def _claims_of(self, token: str) -> Any:
        """Raises ValueError unless this signed it. The header is never read, so it cannot choose the algorithm."""
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric import ec, utils
        from cryptography.hazmat.primitives.hashes import SHA256

        header, payload, signature = token.split(".")
        halves = _decode(signature)
        if len(halves) != 2 * WIDTH or _encode(halves) != signature:
            raise ValueError("malformed signature")
        der = utils.encode_dss_signature(int.from_bytes(halves[:WIDTH]), int.from_bytes(halves[WIDTH:]))
        try:
            self._key.public_key().verify(der, f"{header}.{payload}".encode(), ec.ECDSA(SHA256()))
        except InvalidSignature:
            raise ValueError("wrong signature") from None
        return orjson.loads(_decode(payload))

    @cached_property
    def _key(self) -> EllipticCurvePrivateKey:
        from cryptography.hazmat.primitives.asymmetric import ec
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        if self._pem is None:
            return ec.generate_private_key(ec.SECP256R1())
        key = load_pem_private_key(self._pem, password=None)
        if not isinstance(key, ec.EllipticCurvePrivateKey) or not isinstance(key.curve, ec.SECP256R1):
            raise MkubeError("the key that signs ServiceAccount tokens must be an ECDSA P-256 key")
        return key


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")

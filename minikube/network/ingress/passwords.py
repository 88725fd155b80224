"""Checks passwords against hashes. That is slow by design, so threads do it and successes are remembered."""

import asyncio
import hmac
import secrets
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from minikube.api.htpasswd import HASH
from minikube.network.ingress.errors import HttpError

MAX_REMEMBERED, MAX_WAITING, THREADS = 1024, 100, 2
MAX_PASSWORD_BYTES = 256  # As for htpasswd. The cost of some hashes grows with the square of it.
BCRYPT_BYTES = 72  # bcrypt has always ignored the rest, but the library refuses it.
CRYPT_SCHEMES = ("sha512_crypt", "sha256_crypt", "md5_crypt", "des_crypt")


class PasswordChecker:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "passwords")
        self._key = secrets.token_bytes(32)  # Passwords are remembered only as digests under this key.
        self._correct: dict[bytes, None] = {}  # The most recently used last.
        self._waiting: dict[bytes, asyncio.Future[bool]] = {}

    async def matches(self, password: bytes, hashed: bytes) -> bool:
        """Raises HttpError if too many are waiting."""
        digest = hmac.digest(self._key, b"%b:%b" % (hashed, password), "sha256")
        if digest in self._correct:
            del self._correct[digest]
        elif len(password) > MAX_PASSWORD_BYTES or not await asyncio.shield(self._check(digest, password, hashed)):
            return False
        self._correct[digest] = None
        if len(self._correct) > MAX_REMEMBERED:
            del self._correct[next(iter(self._correct))]
        return True

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _check(self, digest: bytes, password: bytes, hashed: bytes) -> asyncio.Future[bool]:
        if digest not in self._waiting:
            if len(self._waiting) >= MAX_WAITING:
                raise HttpError(503, f"{MAX_WAITING} passwords are waiting to be checked; try again")
            self._waiting[digest] = asyncio.wrap_future(self._threads.submit(_verify, password, hashed))
            self._waiting[digest].add_done_callback(lambda _: self._waiting.pop(digest))
        return self._waiting[digest]


def _verify(password: bytes, hashed: bytes) -> bool:
    if not HASH.fullmatch(hashed):
        return False
    if hashed.startswith(b"{PLAIN}"):
        return hmac.compare_digest(b"{PLAIN}" + password, hashed)
    try:
        return bool(_schemes().verify(password[:BCRYPT_BYTES] if hashed.startswith(b"$2") else password, hashed))
    except ValueError:  # A damaged hash, or a password with a NUL.
        return False


@cache
def _schemes() -> Any:
    from passlib.context import CryptContext

    context = CryptContext(["bcrypt", "apr_md5_crypt", "ldap_sha1", "ldap_salted_sha1", *CRYPT_SCHEMES])
    for name in CRYPT_SCHEMES:
        context.handler(name).set_backend("builtin")  # The system's crypt() holds the GIL, and so the event loop.
    return context

"""Fetching from a registry, by the OCI distribution specification."""

import asyncio
import base64
import hashlib
import ipaddress
import json
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import httpx

from minikube import __version__
from minikube.images import manifest
from minikube.images.credentials import REFRESH_TOKEN
from minikube.images.image import AccessDenied, Credentials, ImageError
from minikube.images.manifest import Blob, Manifest
from minikube.images.reference import DOCKER_HUB

T = TypeVar("T")

_RETRY_DELAYS = (0.2, 1.0, 3.0)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


class RegistryUnreachable(ImageError):
    """No connection could be made."""


class _Transient(ImageError):
    """Trying again may help."""


def addresses(registry: str) -> list[str]:
    """Plain HTTP is for this machine's loopback alone, where nobody can eavesdrop."""
    if registry == DOCKER_HUB:
        return ["https://registry-1.docker.io"]
    return [f"https://{registry}", *([f"http://{registry}"] if _is_loopback(f"//{registry}") else [])]


def _is_loopback(url: str) -> bool:
    with suppress(ValueError, httpx.InvalidURL):
        host = httpx.URL(url).host
        return host == "localhost" or host.endswith(".localhost") or ipaddress.ip_address(host).is_loopback
    return False


@cache
def _tls_context() -> ssl.SSLContext:
    context = httpx.create_ssl_context()
    context.load_default_certs()  # The machine's too, for a company's own CA.
    return context


@asynccontextmanager
async def open_repository(address: str, path: str, credentials: Sequence[Credentials]) -> AsyncIterator["Repository"]:
    try:
        http = httpx.AsyncClient(
            verify=await asyncio.to_thread(_tls_context),
            trust_env=not _is_loopback(address),
            follow_redirects=True,  # httpx drops the Authorization header on the way to another host.
            timeout=httpx.Timeout(60, connect=10),
            headers={"User-Agent": f"mkube/{__version__}", "Accept-Encoding": "identity"},
        )
    except (ImportError, ValueError, httpx.InvalidURL):  # Their messages may quote the proxy's password.
        raise ImageError(
            "the proxy settings cannot be used: HTTPS_PROXY, HTTP_PROXY and ALL_PROXY must be http:// or https:// "
            "addresses, and NO_PROXY a list of hosts; correct or unset them for `mkube up`"
        ) from None
    async with http:
        yield Repository(http, address, path, credentials)


class Repository:
    def __init__(self, http: httpx.AsyncClient, address: str, path: str, credentials: Sequence[Credentials]) -> None:
        self._http, self._address, self._path = http, address.rstrip("/").removesuffix("/v2"), path
        self._identities: list[Credentials | None] = [*credentials, None]  # To try in turn; None is anonymous.
        self._authorization: dict[str, str] = {}
        self._challenge = ""

    async def resolve(self, version: str) -> tuple[str, Manifest]:
        """The digest that a tag or digest stands for, and the manifest for this machine."""
        digest = ""
        for _ in range(manifest.MAX_INDEX_DEPTH):
            content = await self._document(f"manifests/{version}")
            if ":" in version:
                manifest.verified(content, version)
            digest = digest or (version if ":" in version else manifest.digest_of(content))
            if isinstance(parsed := manifest.parse_manifest(content), Manifest):
                return digest, parsed
            version = parsed
        raise ImageError("its indexes nest too deeply")

    async def read(self, blob: Blob) -> bytes:
        return manifest.verified(await self._document(f"blobs/{blob.digest}"), blob.digest)

    async def download(self, blob: Blob, target: Path, advance: Callable[[int], None]) -> None:
        """A transfer that breaks off is resumed."""
        algorithm, _, expected = blob.digest.partition(":")

        async def fetch_rest() -> None:
            rest = {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
            async with self._get(f"blobs/{blob.digest}", rest) as response:
                if response.status_code != httpx.codes.PARTIAL_CONTENT:
                    advance(-file.tell())
                    file.truncate(file.seek(0))
                async for chunk in response.aiter_raw():
                    if file.tell() + len(chunk) > blob.size:
                        raise ImageError(f"the layer {blob.digest} is longer than its manifest says")
                    advance(await asyncio.to_thread(file.write, chunk))
            if file.tell() < blob.size:
                raise _Transient(f"the layer {blob.digest} is cut off after {file.tell()} of {blob.size} bytes")

        with target.open("w+b") as file:
            await _retrying(fetch_rest)
            file.seek(0)
            if (await asyncio.to_thread(hashlib.file_digest, file, algorithm)).hexdigest() != expected:
                raise ImageError(f"the layer {blob.digest} is corrupt: its content does not match that digest")

    async def _document(self, resource: str) -> bytes:
        async def fetch() -> bytes:
            async with self._get(resource, {"Accept": ", ".join([*manifest.MEDIA_TYPES, "*/*"])}) as response:
                return await _body(response)

        return await _retrying(fetch)

    @asynccontextmanager
    async def _get(self, resource: str, headers: Mapping[str, str]) -> AsyncIterator[httpx.Response]:
        url, untried = f"{self._address}/v2/{self._path}/{resource}", list(self._identities)
        while True:
            async with self._http.stream("GET", url, headers={**headers, **self._authorization}) as response:
                if response.is_success:
                    yield response
                    return
                error = await _error_of(response)
            # Only the registry itself may ask for a password, not a host that it has redirected us to.
            if response.status_code not in (401, 403) or response.url.netloc != httpx.URL(url).netloc:
                raise error
            self._challenge = response.headers.get("WWW-Authenticate", self._challenge)
            while self._challenge and untried:
                if authorization := await self._authorize(self._challenge, untried.pop(0)):
                    self._authorization = {"Authorization": authorization}
                    break
            else:
                raise error

    async def _authorize(self, challenge: str, identity: Credentials | None) -> str | None:
        """An Authorization header, or None if this identity gets none."""
        scheme, _, rest = challenge.partition(" ")
        if scheme.lower() != "bearer":
            return _basic(identity) if identity else None
        parameters = {
            name.lower(): quoted or bare for name, quoted, bare in re.findall(r'(\w+)=(?:"([^"]*)"|([^,]*))', rest)
        }
        realm = parameters.get("realm", "")
        if self._address.startswith("https:") and not realm.startswith("https:"):
            raise ImageError(f"the registry wants the password sent to {realm!r}, which is not HTTPS")
        if identity and not (realm.startswith(("https:", f"{self._address}/")) or _is_loopback(realm)):
            raise ImageError(f"the registry wants the password sent to {realm!r}, which is neither HTTPS nor loopback")
        query = {
            "service": parameters.get("service", ""),
            "scope": parameters.get("scope", f"repository:{self._path}:pull"),
        }
        if identity and identity.username == REFRESH_TOKEN:
            grant = {"grant_type": "refresh_token", "refresh_token": identity.password, "client_id": "mkube"}
            request = self._http.stream("POST", realm, data=query | grant, follow_redirects=False)
        else:
            headers = {"Authorization": _basic(identity)} if identity else {}
            request = self._http.stream("GET", httpx.URL(realm).copy_merge_params(query), headers=headers)
        async with request as response:
            if response.status_code in _TRANSIENT_STATUSES:
                raise await _error_of(response)
            if not response.is_success:
                return None
            with manifest.parsing("the registry's token"):
                granted = json.loads(await _body(response))
                return f"Bearer {granted.get('token') or granted['access_token']}"


def _basic(identity: Credentials) -> str:
    return "Basic " + base64.b64encode(f"{identity.username}:{identity.password}".encode()).decode()


async def _body(response: httpx.Response) -> bytes:
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > manifest.MAX_DOCUMENT_BYTES:
            raise ImageError(f"{response.url.host} sent a document of over {manifest.MAX_DOCUMENT_BYTES} bytes")
    return bytes(content)


async def _error_of(response: httpx.Response) -> ImageError:
    status = f"{response.status_code} {response.reason_phrase}"
    with suppress(ValueError, LookupError, TypeError):
        status += f": {json.loads(await _body(response))['errors'][0]['message'][:200]}"
    if response.status_code in (401, 403):
        return AccessDenied(f"pull access denied, repository does not exist or may require authorization ({status})")
    if response.status_code == httpx.codes.NOT_FOUND:
        return ImageError(f"not found ({status})")
    kind = _Transient if response.status_code in _TRANSIENT_STATUSES else ImageError
    return kind(f"{response.url.host} answered {status}")


async def _retrying(attempt: Callable[[], Awaitable[T]]) -> T:
    delays = list(_RETRY_DELAYS)
    while True:
        try:
            return await attempt()
        except (_Transient, httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError) as error:
            if not delays:
                raise ImageError(str(error) or "the connection broke off") from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            cause = str(error) or "timed out"
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                raise ImageError(
                    f"the certificate of {error.request.url.host} is not trusted: {cause}; "
                    "add its CA to the machine's certificates, or set SSL_CERT_FILE for `mkube up`"
                ) from None
            raise RegistryUnreachable(f"cannot reach {error.request.url.netloc.decode()}: {cause}") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OverflowError) as error:
            raise ImageError(str(error) or type(error).__name__) from None
        await asyncio.sleep(delays.pop(0))

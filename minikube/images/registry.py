"""Fetching from a registry, by the OCI distribution specification."""

import asyncio
import base64
import hashlib
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

import httpx

from minikube import __version__
from minikube.images import manifest
from minikube.images.credentials import REFRESH_TOKEN
from minikube.images.image import AccessDenied, Credentials, ImageError
from minikube.images.manifest import Blob, Manifest
from minikube.images.reference import DOCKER_HUB
from minikube.images.transport import RegistryTransport, allows_plain_http, is_insecure, tls_context

T = TypeVar("T")

_RETRY_DELAYS = (0.2, 1.0, 3.0)
_MAX_REDIRECTS = 10
_ACCEPT = {"Accept": ", ".join([*manifest.MEDIA_TYPES, "*/*"])}
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


class RegistryUnreachable(ImageError):
    """No connection could be made."""


class _Transient(ImageError):
    """Trying again may help."""


def addresses(registry: str, insecure: Sequence[str]) -> list[str]:
    """To try in turn."""
    if registry == DOCKER_HUB:
        return ["https://registry-1.docker.io"]
    with suppress(httpx.InvalidURL):
        if allows_plain_http(httpx.URL(f"http://{registry}"), insecure):
            return [f"https://{registry}", f"http://{registry}"]
    return [f"https://{registry}"]


@asynccontextmanager
async def open_repository(
    address: str, path: str, credentials: Sequence[Credentials], insecure: Sequence[str], *, mirror_of: str = ""
) -> AsyncIterator["Repository"]:
    try:
        base = httpx.URL(address.rstrip("/"))
    except httpx.InvalidURL:  # Its message may quote a password.
        raise ImageError("its address is not a valid URL") from None
    if base.userinfo:
        base, credentials = base.copy_with(userinfo=b""), [Credentials(base.username, base.password), *credentials]
    async with httpx.AsyncClient(
        transport=RegistryTransport(await asyncio.to_thread(tls_context), insecure),
        trust_env=False,
        timeout=httpx.Timeout(60, connect=10),
        headers={"User-Agent": f"mkube/{__version__}", "Accept-Encoding": "identity"},
    ) as http:
        yield Repository(http, base, path, credentials, insecure, mirror_of)


class Repository:
    def __init__(
        self,
        http: httpx.AsyncClient,
        base: httpx.URL,
        path: str,
        credentials: Sequence[Credentials],
        insecure: Sequence[str],
        mirror_of: str,
    ) -> None:
        self._http, self._base, self._path, self._insecure = http, base, path, insecure
        self._prefix = f"{base}/{path}" if "/v2/" in f"{base.path}/" else f"{base}/v2/{path}"
        self._query = f"?ns={mirror_of}" if mirror_of else ""  # As containerd tells a mirror of several registries.
        self._identities: list[Credentials | None] = [*credentials, None]  # To try in turn; None is anonymous.
        # By origin, so that a redirect takes no host's token or password to another.
        self._authorizations: dict[str, dict[str, str]] = {}
        self._challenges: dict[str, str] = {}

    async def current_digest(self, version: str) -> str:
        """By HEAD, which does not count against Docker Hub's quota. Empty if the registry does not say."""

        async def ask() -> str:
            async with self._request("HEAD", f"manifests/{version}", _ACCEPT) as response:
                return version if ":" in version else str(response.headers.get("Docker-Content-Digest", ""))

        try:
            return await _retrying(ask)
        except RegistryUnreachable:
            raise
        except ImageError:  # Not every registry takes HEAD, and only the answer to a GET says what is wrong.
            return ""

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
            async with self._request("GET", f"blobs/{blob.digest}", rest) as response:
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
            async with self._request("GET", resource, _ACCEPT) as response:
                return await _body(response)

        return await _retrying(fetch)

    @asynccontextmanager
    async def _request(self, method: str, resource: str, headers: Mapping[str, str]) -> AsyncIterator[httpx.Response]:
        url, redirects = httpx.URL(f"{self._prefix}/{resource}{self._query}"), 0
        untried: dict[str, list[Credentials | None]] = {}
        while True:
            sent = {**headers, **self._authorizations.get(origin := _origin(url), {})}
            async with self._http.stream(method, url, headers=sent) as response:
                if response.is_success:
                    yield response
                    return
                if response.next_request:
                    if (redirects := redirects + 1) > _MAX_REDIRECTS:
                        raise ImageError(f"stopped after {_MAX_REDIRECTS} redirects")
                    url = response.next_request.url
                    continue
                error = await _error_of(response)
            if response.status_code not in (401, 403):
                raise error
            challenge = response.headers.get("WWW-Authenticate", self._challenges.get(origin, ""))
            self._challenges[origin] = challenge
            # Only the registry itself may ask for a password, not a host that it has redirected us to.
            is_own = url.netloc == self._base.netloc and url.scheme in ("https", self._base.scheme)
            identities = untried.setdefault(origin, list(self._identities) if is_own else [None])
            while challenge and identities:
                if authorization := await self._authorize(url, challenge, identities.pop(0)):
                    self._authorizations[origin] = {"Authorization": authorization}
                    break
            else:
                raise error

    async def _authorize(self, url: httpx.URL, challenge: str, identity: Credentials | None) -> str | None:
        """An Authorization header, or None if this identity gets none."""
        scheme, _, rest = challenge.partition(" ")
        if scheme.lower() != "bearer":
            return _basic(identity) if identity else None
        parameters = {
            name.lower(): quoted or bare for name, quoted, bare in re.findall(r'(\w+)=(?:"([^"]*)"|([^,]*))', rest)
        }
        realm = httpx.URL(parameters.get("realm", ""))
        if realm.scheme != "https" and _origin(realm) != _origin(url):
            if url.scheme == "https" and not is_insecure(realm, self._insecure):
                raise ImageError(f"the registry wants the password sent to '{realm}', which is not HTTPS")
            if identity and not allows_plain_http(realm, self._insecure):
                raise ImageError(
                    f"the registry wants the password sent to '{realm}', which is neither HTTPS nor loopback"
                )
        query = {
            "service": parameters.get("service", ""),
            "scope": parameters.get("scope", f"repository:{self._path}:pull"),
        }
        if identity and identity.username == REFRESH_TOKEN:
            grant = {"grant_type": "refresh_token", "refresh_token": identity.password, "client_id": "mkube"}
            request = self._http.stream("POST", realm, data=query | grant)
        else:
            headers = {"Authorization": _basic(identity)} if identity else {}
            request = self._http.stream("GET", realm.copy_merge_params(query), headers=headers, follow_redirects=True)
        async with request as response:
            if response.status_code in _TRANSIENT_STATUSES:
                raise await _error_of(response)
            if not response.is_success:
                return None
            with manifest.parsing("the registry's token"):
                granted = json.loads(await _body(response))
                return f"Bearer {granted.get('token') or granted['access_token']}"


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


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
        except httpx.ProxyError as error:
            raise RegistryUnreachable(f"cannot reach {error.request.url.netloc.decode()} by proxy: {error}") from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            cause = str(error) or "timed out"
            if "WRONG_VERSION_NUMBER" in cause or "RECORD_LAYER_FAILURE" in cause:
                cause = "it answered HTTPS with plain HTTP, which needs --insecure-registry"
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                raise ImageError(
                    f"the certificate of {error.request.url.host} is not trusted: {cause}; "
                    "add its CA to the machine's certificates, or set SSL_CERT_FILE for `mkube up`"
                ) from None
            raise RegistryUnreachable(f"cannot reach {error.request.url.netloc.decode()}: {cause}") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OverflowError) as error:
            raise ImageError(str(error) or type(error).__name__) from None
        await asyncio.sleep(delays.pop(0))

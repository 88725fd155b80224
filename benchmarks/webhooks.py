"""A mutating, a validating and a converting webhook, on a server that costs a few microseconds a call."""

import asyncio
import base64
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from typing import cast

import httptools
import orjson

from benchmarks.client import Api
from benchmarks.objects import PODS, pod
from minikube.api.errors import MkubeError
from minikube.api.resource import Json
from minikube.client.kubeconfig import load_key_pair
from minikube.cluster import certificates
from minikube.network.sockets import listen

LABEL = base64.b64encode(orjson.dumps([{"op": "add", "path": "/metadata/labels/mutated", "value": "yes"}])).decode()
RULE = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}


class WebhookConnection(asyncio.Protocol):
    """/mutating adds a label, and /validating allows only pods that have it. The `on_` methods are the parser's."""

    def __init__(self, called: set[bytes]) -> None:
        self._parser = httptools.HttpRequestParser(self)
        self._called = called
        self._path = self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._path = url.partition(b"?")[0]

    def on_body(self, piece: bytes) -> None:
        self._body += piece

    def on_message_complete(self) -> None:
        review, self._body = orjson.loads(self._body), b""
        request = review.pop("request")
        self._called.add(self._path)
        if self._path == b"/mutating":
            response = {"allowed": True, "patchType": "JSONPatch", "patch": LABEL}
        elif self._path == b"/converting":
            converted = [each | {"apiVersion": request["desiredAPIVersion"]} for each in request["objects"]]
            response = {"result": {"status": "Success"}, "convertedObjects": converted}
        else:
            response = {"allowed": "mutated" in request["object"]["metadata"]["labels"]}
        response["uid"] = request["uid"]
        body = orjson.dumps(review | {"response": response})
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
        self._transport.write(head + body)


@asynccontextmanager
async def serving_webhooks(api: Api, called: set[bytes]) -> AsyncIterator[Callable[[str], Json]]:
    """On the API server's loopback. Gives the `clientConfig` of each path."""
    ca, key = certificates.self_signed_ca(certificates.new_key()), certificates.new_key()
    subject = certificates.Subject("webhook", hosts=["127.0.0.1"], client=False)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_key_pair(tls, certificates.issue(ca, subject, certificates.public_key_of(key)) + key)
    listener = await listen(("127.0.0.1", 0), netns=api.netns)
    url, bundle = f"https://127.0.0.1:{listener.getsockname()[1]}", base64.b64encode(ca.certificate.encode()).decode()
    loop = asyncio.get_running_loop()
    with closing(await loop.create_server(lambda: WebhookConnection(called), sock=listener, ssl=tls)):
        yield lambda path: {"url": f"{url}/{path}", "caBundle": bundle}


@asynccontextmanager
async def admitting_pods(api: Api) -> AsyncIterator[None]:
    """Both admission webhooks, once the API server calls them."""
    called = set[bytes]()
    async with serving_webhooks(api, called) as client_config:
        for phase in ("mutating", "validating"):
            webhook = {"name": f"{phase}.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
            reached = {"rules": [RULE], "clientConfig": client_config(phase)}
            configuration = {"metadata": {"name": "benchmark"}, "webhooks": [{**webhook, **reached}]}
            await api.call("POST", f"/apis/admissionregistration.k8s.io/v1/{phase}webhookconfigurations", configuration)
        while len(called) < 2:
            with suppress(MkubeError):  # Kubernetes may learn of the validating one first.
                await api.call("POST", f"{PODS}?dryRun=All", pod("probe", "probe"))
            await asyncio.sleep(0.05)
        yield

"""Backends, Ingresses and a client for the tests of the Ingress."""

import asyncio
import hashlib
import itertools
import json
from contextlib import closing

import uvicorn

from minikube.api.resource import Key
from minikube.api.resources import INGRESSES
from minikube.network import sockets
from tests.support.waiting import eventually

NGINX = "nginx.ingress.kubernetes.io/"
ELSEWHERE = "203.0.113.0/24"


def nginx(**settings):
    return {NGINX + name.replace("_", "-"): value for name, value in settings.items()}


async def read_head(reader):
    """A request's headers by name, and its first line under the empty name."""
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    return {"": first} | {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}


def app_named(name):
    """Describes each request, but for /stream, which echoes its body piece by piece, and WebSockets."""

    async def app(scope, receive, send):
        if scope["type"] == "websocket":
            await receive()
            await send({"type": "websocket.accept"})
            await send({"type": "websocket.send", "text": (await receive())["text"].upper()})
            await receive()
            return
        if scope["path"] == "/stream":
            await send({"type": "http.response.start", "status": 200})
        body, more = hashlib.sha256(), True
        while more:
            piece = await receive()
            body.update(data := piece.get("body", b""))
            more = piece.get("more_body", False)
            if scope["path"] == "/stream":
                await send({"type": "http.response.body", "body": data, "more_body": more})
        if scope["path"] != "/stream":
            target = (scope["raw_path"] + b"?" + scope["query_string"]).decode().removesuffix("?")
            headers = {key.decode(): value.decode() for key, value in scope["headers"]}
            seen = {
                "name": name,
                "target": target,
                "headers": headers,
                "body": body.hexdigest(),
                "from": scope["client"],
            }
            text = json.dumps(seen).encode()
            await send(
                {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(text))]}
            )
            await send({"type": "http.response.body", "body": text})

    return app


class IngressLab:
    def __init__(self, lab, http):
        self.lab, self.http = lab, http
        self._numbers = itertools.count()

    async def backend(self, name, raw=None, tls=None):
        """A pod, and the Service named by the first word of its name. `raw` is a handler in place of uvicorn."""
        pod = await self.lab.pod(name, serve=())
        listener = await sockets.listen(("0.0.0.0", 80), netns=pod.netns)
        if raw:
            server = await asyncio.start_server(raw, sock=listener, ssl=tls)
        else:
            config = uvicorn.Config(app_named(name), ws="wsproto", log_config=None, proxy_headers=False)
            config.load()
            state = uvicorn.server.ServerState()
            server = await asyncio.get_running_loop().create_server(
                lambda: config.http_protocol_class(config, state, {}), sock=listener, ssl=tls
            )
        self.lab.resources.enter_context(closing(server))
        if "-" not in name:
            await self.lab.service(name, ports=[{"name": "http", "port": 80}])
        return pod

    async def ingress(self, name, *rules, annotations=None, **spec):
        """Each rule is (host, path, path type, Service)."""
        if rules:
            spec["rules"] = [
                {"host": host, "http": {"paths": [{"path": path, "pathType": kind, "backend": to(service)}]}}
                for host, path, kind, service in rules
            ]
        metadata = {"namespace": "default", "name": name, "annotations": annotations or {}}
        await self.lab.api.create(INGRESSES, {"metadata": metadata, "spec": spec})

    async def host(self, service="web", **settings):
        """A new host, whose Ingress has these annotations of ingress-nginx."""
        host = f"new-{next(self._numbers)}.test"
        await self.ingress(host, (host, "/", "Prefix", service), annotations=nginx(**settings))
        ingresses = await self.lab.context.informer(INGRESSES)
        await ingresses.catch_up(await self.lab.api.get(INGRESSES, Key("default", host)))
        return host

    async def get(self, host, path="/", **headers):
        self.http.cookies.clear()
        return await self.http.get(path, headers={"Host": host, **headers})

    async def serves(self, host, path, expected, **headers):
        async def check():
            response = await self.get(host, path, **headers)
            assert (response.json()["name"] if response.is_success else response.status_code) == expected, (host, path)

        await eventually(check, within=10)

    async def connect(self):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.lab.network.ingress_ports[0])
        self.lab.resources.enter_context(closing(writer))
        return reader, writer

    async def send(self, data):
        """All that comes back, until the connection is closed."""
        reader, writer = await self.connect()
        writer.write(data)
        return await asyncio.wait_for(reader.read(), 10)


def to(service):
    return {"service": {"name": service, "port": {"name": "http"} if service == "b" else {"number": 80}}}

"""Plain HTTP against the cluster under test, for scenarios that kubectl would hide: `rest.get("configmaps/a")`."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import httpx
import pytest

from minikube.client import kubeconfig
from minikube.client.wire import PATCH_TYPES


@dataclass(frozen=True)
class Rest:
    """A path with no leading slash is in the test's namespace: "pods/a", or "apps/v1:deployments/web"."""

    http: httpx.Client
    namespace: str

    def url(self, path):
        if path.startswith("/"):
            return path
        version, _, tail = path.partition(":") if "/v" in path.partition(":")[0] and ":" in path else ("", "", path)
        return f"{f'/apis/{version}' if version else '/api/v1'}/namespaces/{self.namespace}/{tail}"

    def send(self, method, path, body=None, *, headers=None, content=None, **params):
        return self.http.request(method, self.url(path), json=body, content=content, headers=headers, params=params)

    def call(self, method, path, body=None, *, code, **options):
        reply = self.send(method, path, body, **options)
        assert reply.status_code == code, reply.text
        return reply.json()

    def get(self, path, code=200, **options):
        return self.call("GET", path, code=code, **options)

    def post(self, path, body, code=201, **options):
        return self.call("POST", path, body, code=code, **options)

    def put(self, path, body, code=200, **options):
        return self.call("PUT", path, body, code=code, **options)

    def patch(self, path, body, how="merge", code=200, **params):
        return self.call("PATCH", path, body, code=code, headers={"Content-Type": PATCH_TYPES[how]}, **params)

    def delete(self, path, body=None, code=200, **options):
        return self.call("DELETE", path, body, code=code, **options)

    @contextmanager
    def watch(self, path, headers=None, **params):
        with self.http.stream("GET", self.url(path), params={"watch": "1", **params}, headers=headers) as reply:
            assert reply.status_code == 200, reply.read()
            yield map(json.loads, reply.iter_lines())


@pytest.fixture(scope="module")
def rest(module_kubectl):
    connection = kubeconfig.load(module_kubectl.kubeconfig)
    options = {"verify": connection.tls, "headers": connection.headers, "timeout": 30, "trust_env": False}
    with httpx.Client(base_url=connection.servers[0], **options) as http:
        yield Rest(http, module_kubectl.namespace)


def named(name, labels=None, **fields):
    return {"metadata": {"name": name, **({"labels": labels} if labels else {})}, **fields}


def names(listing):
    return [item["metadata"]["name"] for item in listing["items"]]


def summary(events, count):
    return [(event["type"], event["object"]["metadata"].get("name")) for event in islice(events, count)]

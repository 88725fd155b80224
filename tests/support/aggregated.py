"""An aggregated API server on the test's loopback. It stores Gadgets, and answers any other path from `documents`."""

import json
import ssl
import threading
import uuid
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from minikube.api import clock
from tests.support.operations import merged
from tests.support.webhooks import Handler, WebhookServer

VERBS = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"]
GADGETS = {"name": "gadgets", "singularName": "gadget", "kind": "Gadget", "namespaced": True, "shortNames": ["gdg"]}


class Seen(NamedTuple):
    path: str
    query: dict
    headers: object
    client: str  # The common name of its certificate.


def failure(code, reason, message):
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": reason, "message": message}
    return code, status | {"code": code}


class AggregatedHandler(Handler):
    def answer(self):
        server, url = self.server, urlsplit(self.path)
        path, query = unquote(url.path), dict(parse_qsl(url.query))
        body = self.read_body()
        subject = dict(pair for part in (self.request.getpeercert() or {}).get("subject", ()) for pair in part)
        server.seen.append(Seen(path, query, self.headers, subject.get("commonName")))
        if server.is_down:
            self.reply(*failure(503, "ServiceUnavailable", "down"))
        elif self.headers["Upgrade"]:
            self.echo()
        elif path in server.documents:
            self.reply(200, server.documents[path])
        elif path.endswith("/redirect"):
            self.reply(302, {}, Location="https://localhost/")
        elif "/gadgets" not in path.removeprefix(f"/apis/{server.api_version}"):
            self.reply(*failure(404, "NotFound", "the server could not find the requested resource"))
        else:
            scope, _, name = path.removeprefix(f"/apis/{server.api_version}").partition("/gadgets")
            namespace = scope.removeprefix("/namespaces/")
            if "sendInitialEvents" in query:
                self.reply(*failure(422, "Invalid", "sendInitialEvents is forbidden"))
            elif query.get("watch"):
                self.watch(namespace, int(query.get("resourceVersion") or 0))
            else:
                with server.lock:
                    self.reply(*server.act(self.command, namespace, name[1:], body, "dryRun" in query))

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def read_body(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"] and (chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2))[:-2]:
            body += chunk[:-2]
        return json.loads(body) if body.startswith(b"{") else {}

    def begin(self, code, **headers):
        self.send_response(code)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, code, document, **headers):
        body = json.dumps(self.as_asked(document)).encode()
        self.begin(code, **headers, **{"Content-Length": str(len(body))})
        self.wfile.write(body)

    def as_asked(self, document):
        """Kubernetes' controllers can read only this form."""
        if "as=PartialObjectMetadata" not in self.headers.get("Accept", "") or "Gadget" not in document.get("kind", ""):
            return document
        items = {"items": list(map(self.as_asked, document["items"]))} if "items" in document else {}
        kind = document["kind"].replace("Gadget", "PartialObjectMetadata")
        return {"apiVersion": "meta.k8s.io/v1", "kind": kind, "metadata": document["metadata"], **items}

    def echo(self):
        self.begin(101, Connection="Upgrade", Upgrade=self.headers["Upgrade"])
        self.wfile.write(self.rfile.readline().upper())
        self.close_connection = True

    def watch(self, namespace, since):
        self.begin(200, Connection="close")
        while not (self.server.ending.wait(0.02) or self.server.is_down):
            for event in self.server.events[since:]:
                since += 1
                if namespace in ("", event["object"]["metadata"]["namespace"]):
                    self.wfile.write(json.dumps(event | {"object": self.as_asked(event["object"])}).encode() + b"\n")


class AggregatedServer(WebhookServer):
    def __init__(self, namespace, client_ca=None):
        """With `client_ca`, it insists on a certificate from it."""
        self.client_ca = client_ca
        super().__init__()
        self.RequestHandlerClass = AggregatedHandler
        self.namespace, self.group = namespace, f"{namespace}.example.com"
        self.api_version = f"{self.group}/v1"
        self.documents, self.gadgets, self.events, self.seen = {}, {}, [], []
        self.lock, self.is_down = threading.Lock(), False
        self.certify(f"aggregated.{namespace}.svc")
        self.describe(self.api_version, GADGETS | {"verbs": VERBS})

    def present(self, certificate_and_key):
        super().present(certificate_and_key)
        if self.client_ca:
            self.tls.load_verify_locations(cadata=self.client_ca)
            self.tls.verify_mode = ssl.CERT_REQUIRED

    def describe(self, api_version, *resources):
        listed = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": resources}
        self.documents[f"/apis/{api_version}"] = listed

    def service(self):
        metadata = {"namespace": self.namespace, "name": "aggregated"}
        spec = {"type": "ExternalName", "externalName": "localhost"}
        return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}

    def api_service(self, api_version=None, **spec):
        group, version = (api_version or self.api_version).split("/")
        service = {"namespace": self.namespace, "name": "aggregated", "port": self.port}
        usual = {"service": service, "caBundle": self.ca_bundle, "groupPriorityMinimum": 100, "versionPriority": 100}
        return {
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": f"{version}.{group}"},
            "spec": merged({"group": group, "version": version, **usual}, spec),
        }

    def gadget(self, name, **metadata):
        metadata = {"namespace": self.namespace, "name": name, **metadata}
        return {"apiVersion": self.api_version, "kind": "Gadget", "metadata": metadata}

    def act(self, method, namespace, name, body, dry_run):
        if method == "POST":
            new = merged(body, {"metadata": {"uid": str(uuid.uuid4()), "creationTimestamp": clock.timestamp()}})
            return 201, new if dry_run else self.record("ADDED", new)
        if not name:
            items = [each for key, each in self.gadgets.items() if namespace in ("", key[0])]
            items = [self.record("DELETED", each) for each in items] if method == "DELETE" else items
            metadata = {"resourceVersion": str(len(self.events))}
            return 200, {"apiVersion": self.api_version, "kind": "GadgetList", "metadata": metadata, "items": items}
        if (old := self.gadgets.get((namespace, name))) is None:
            return failure(404, "NotFound", f'gadgets.{self.group} "{name}" not found')
        if method == "GET" or dry_run:
            return 200, merged(old, body)
        return 200, self.record("DELETED", old) if method == "DELETE" else self.record("MODIFIED", merged(old, body))

    def record(self, type_, obj):
        obj = merged(obj, {"metadata": {"resourceVersion": str(len(self.events) + 1)}})
        key = obj["metadata"]["namespace"], obj["metadata"]["name"]
        self.gadgets[key] = obj
        if type_ == "DELETED":
            del self.gadgets[key]
        self.events.append({"type": type_, "object": obj})
        return obj

"""A program for a pod: admission and conversion webhooks for Boats, and an aggregated API, on port 8443.

It uses only the standard library. Its certificate and key are in $PEM.
"""

import base64
import json
import os
import signal
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

RENAMED = {"size": "replicas", "colour": "paint", "replicas": "size", "paint": "colour"}


def mutate(request):
    patch = [] if "paint" in request["object"]["spec"] else [{"op": "add", "path": "/spec/paint", "value": "primer"}]
    return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}


def validate(request):
    return {"allowed": request["object"]["spec"]["paint"] != "pink", "status": {"message": "no pink"}}


def convert(request):
    converted = [
        obj | {"apiVersion": request["desiredAPIVersion"], "spec": {RENAMED[k]: v for k, v in obj["spec"].items()}}
        for obj in request["objects"]
    ]
    return {"result": {"status": "Success"}, "convertedObjects": converted}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        answer = {"/mutate": mutate, "/validate": validate, "/convert": convert}[self.path.partition("?")[0]]
        self.reply(200, review | {"response": {"uid": request["uid"], **answer(request)}})

    def do_GET(self):
        path, version = self.path.partition("?")[0], "harbour.example.com/v1"
        if path == f"/apis/{version}":
            callers = {"name": "callers", "singularName": "", "kind": "Caller", "namespaced": False, "verbs": ["get"]}
            self.reply(200, {"kind": "APIResourceList", "groupVersion": version, "resources": [callers]})
        elif path == f"/apis/{version}/callers/me":
            metadata = {"name": self.headers["X-Remote-User"]}
            self.reply(200, {"apiVersion": version, "kind": "Caller", "metadata": metadata})
        else:
            self.reply(404, {})

    def reply(self, code, document):
        body = json.dumps(document).encode()
        head = b"HTTP/1.1 %d -\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % (code, len(body))
        self.wfile.write(head + body)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    Path("/tmp/tls.pem").write_text(os.environ["PEM"])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("/tmp/tls.pem")
    server = ThreadingHTTPServer(("", 8443), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()

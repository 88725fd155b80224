"""Runs in a pod: `network_agent.py http:8080 https:443 udp:8081`. It says who it is, and calls others when asked."""

import json
import os
import socket
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

POD = os.environ["POD"]


def exchange(protocol, host, port, message, source):
    """Hexadecimal text in and out. With no reply, None."""
    with socket.socket(type=socket.SOCK_DGRAM if protocol == "UDP" else socket.SOCK_STREAM) as connection:
        connection.settimeout(2)
        try:
            connection.bind((source, 0))
            connection.connect((host, port))
            connection.send(bytes.fromhex(message))
            return connection.recv(65536).hex()
        except OSError:
            return None


def resolve(name):
    try:
        canonical, _, addresses = socket.gethostbyname_ex(name)
    except OSError:
        return None
    return [canonical, sorted(addresses)]


class Handler(BaseHTTPRequestHandler):
    wbufsize = -1  # A reply leaves in one piece.

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        kind = "application/json"
        if function := {"/exchange": exchange, "/resolve": resolve}.get(self.path):
            text = json.dumps(function(**json.loads(body)))
        elif self.path == "/page":
            kind, text = "text/html", '<a href="/next">next</a>'
        else:
            seen = {"method": self.command, "path": self.path, "body": body}
            text = json.dumps({"pod": POD, "port": self.server.server_address[1], **seen})
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else text.encode())

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    server_bind = TCPServer.server_bind  # HTTPServer's looks its own name up.


def serve(scheme, port):
    if scheme == "udp":
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.bind(("", port))
        while True:
            datagrams.sendto(json.dumps({"pod": POD, "port": port}).encode(), datagrams.recvfrom(100)[1])
    server = Server(("", port), Handler)
    if scheme == "https":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever(poll_interval=None)


for scheme, port in (argument.split(":") for argument in sys.argv[1:]):
    threading.Thread(target=serve, args=(scheme, int(port))).start()
threading.Event().wait()

"""The stand-in for etcd. It stores nothing: it answers /health, and tells the API server where to keep its journal.

It is run as a script without site-packages, so that it starts at once, and so imports nothing of mkube's.
"""

import argparse
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from urllib.parse import urlsplit

PATIENCE_SECONDS = 1
NO_EFFECT = "advertise-client-urls listen-peer-urls name log-level logger quota-backend-bytes max-request-bytes"


def main() -> None:
    parser = argparse.ArgumentParser("etcd", description="mkube's stand-in for etcd.", allow_abbrev=False)
    parser.add_argument("--listen-client-urls", required=True, type=urlsplit, help="One http URL.")
    parser.add_argument("--data-dir", required=True, type=os.path.abspath, help="Where the API server keeps objects.")
    parser.add_argument("--unsafe-no-fsync", nargs="?", const="true", default="false", choices=("true", "false"))
    for name in NO_EFFECT.split():
        parser.add_argument(f"--{name}", help="No effect.")
    flags, unknown = parser.parse_known_args()
    if unknown:
        sys.exit(f"error: mkube's etcd does not support {unknown[0].partition('=')[0]}; remove it, or use a real etcd")
    url = flags.listen_client_urls
    try:
        if url.scheme != "http" or not url.hostname or not url.port:
            raise ValueError("it must be one URL, such as http://127.0.0.1:2379")
        family = socket.AF_INET6 if ":" in url.hostname else socket.AF_INET
        listener = socket.create_server((url.hostname, url.port), family=family)
    except (OSError, ValueError) as error:
        sys.exit(f"error: cannot listen on --listen-client-urls={url.geturl()}: {error}")
    storage = {"folder": flags.data_dir, "fsync": flags.unsafe_no_fsync == "false"}
    serve(listener, json.dumps({"health": "true", "mkube": storage}).encode())


def serve(listener: socket.socket, health: bytes) -> None:
    """Until a signal, or the end of the suite that started this."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    parent = os.getppid()
    listener.settimeout(PATIENCE_SECONDS)
    while os.getppid() == parent:
        with suppress(OSError), listener.accept()[0] as connection:  # No caller, or a silent one.
            connection.settimeout(PATIENCE_SECONDS)
            is_health = connection.recv(65536).startswith(b"GET /health")
            status, body = (b"200 OK", health) if is_health else (b"404 Not Found", b"this is not a real etcd\n")
            head = b"HTTP/1.1 %b\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % (status, len(body))
            connection.sendall(head + body)


if __name__ == "__main__":
    main()

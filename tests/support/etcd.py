"""A real etcd on loopback."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support.clusters import program
from tests.support.waiting import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_etcd(folder, *flags, scheme="http", port=None):
    """Yields its URL."""
    port = port or free_port()
    url = f"{scheme}://127.0.0.1:{port}"
    command = [program("etcd"), f"--data-dir={folder}/data", "--heartbeat-interval=20", "--election-timeout=100"]
    command += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
    command += [f"--listen-peer-urls=http://127.0.0.1:{free_port()}", *flags]
    with open(folder / "etcd.log", "a") as log, subprocess.Popen(command, stdout=log, stderr=log) as etcd:
        try:
            started = log.tell()
            until(lambda: accepts(port) and "serving" in (folder / "etcd.log").read_text()[started:])
            yield url
        finally:
            etcd.kill()

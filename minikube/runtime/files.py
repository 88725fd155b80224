"""Where a node keeps things, and how they are written.

    NODE/socket, supervisor.json, supervisor.log, version.json, netns
    NODE/pods/SANDBOX/sandbox.json
    NODE/pods/SANDBOX/CONTAINER/container.json, scratch/, and log and log.1 unless its spec puts them elsewhere

Files are replaced atomically but never synced: a power failure may lose a container's log, and nothing more.
"""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from minikube.runtime import linux


def read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.readall())


def write(path: str, text: str) -> None:
    """In a single call, as the kernel's files want."""
    with open(path, "wb", buffering=0) as file:
        if file.write(data := os.fsencode(text)) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)


def save(path: str, value: object) -> None:
    write(path + ".new", json.dumps(value))
    os.replace(path + ".new", path)


def load(path: str) -> Any:
    """None if it is missing, or was cut short by a power failure or a full disk."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        return json.loads(read(path))
    return None


@contextmanager
def socket_address(node: str) -> Iterator[str]:
    """A name for the supervisor's socket that fits in 108 bytes however long the folder's path is."""
    with linux.closing(os.open(node, os.O_PATH)) as fd:
        yield f"/proc/self/fd/{fd}/socket"


def pod_folder(node: str, sandbox: str) -> str:
    return f"{node}/pods/{sandbox}"


def container_folder(node: str, sandbox: str, container: str) -> str:
    return f"{pod_folder(node, sandbox)}/{container}"

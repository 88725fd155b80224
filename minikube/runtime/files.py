"""Where a node keeps things, and how its records are written.

    NODE/socket, supervisor.json, supervisor.log, version.json, netns
    NODE/pods/SANDBOX/sandbox.json
    NODE/pods/SANDBOX/CONTAINER/container.json, scratch/, and log and log.1 unless its spec puts them elsewhere

Records are replaced atomically but never synced: a power failure may lose a container's log, and nothing more.
"""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any

from minikube.runtime import linux
from minikube.runtime.spec import Container, Exit, Sandbox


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


def log_of(node: str, container: Container) -> str:
    return container.log_path or f"{container_folder(node, container.sandbox, container.id)}/log"


def save_record(node: str, record: Sandbox | Container) -> None:
    if isinstance(record, Sandbox):
        save(f"{pod_folder(node, record.id)}/sandbox.json", asdict(record))
    else:
        save(f"{container_folder(node, record.sandbox, record.id)}/container.json", asdict(record))


def load_records(node: str) -> Iterator[Sandbox | Container]:
    """Each sandbox, followed by its containers from the oldest."""
    for sandbox in os.listdir(f"{node}/pods"):
        folder = pod_folder(node, sandbox)
        # It may be in the middle of its removal, or from a version of mkube whose records had other fields.
        with suppress(FileNotFoundError, KeyError, TypeError):
            if fields := load(f"{folder}/sandbox.json"):
                yield Sandbox(**fields)
                found = filter(None, [load(f"{folder}/{name}/container.json") for name in os.listdir(folder)])
                for each in sorted(found, key=lambda each: each["started_at"]):
                    exit_ = each["exit"] and Exit(**each["exit"])
                    yield Container(**each | {"groups": tuple(each["groups"]), "exit": exit_})

"""What a node keeps on disk about each sandbox and container."""

import os
from collections.abc import Iterator
from contextlib import suppress

from minikube.runtime.files import container_folder, load, pod_folder, save
from minikube.runtime.spec import Container, Exit, Sandbox


def log_of(node: str, container: Container) -> str:
    return container.log_path or f"{container_folder(node, container.sandbox, container.id)}/log"


def save_record(node: str, record: Sandbox | Container) -> None:
    if isinstance(record, Sandbox):
        save(f"{pod_folder(node, record.id)}/sandbox.json", record._asdict())
    else:
        fields = record._asdict() | {"exit": record.exit and record.exit._asdict()}
        save(f"{container_folder(node, record.sandbox, record.id)}/container.json", fields)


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

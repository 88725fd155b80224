"""The completion indexes of an Indexed Job: their text form ("0-2,5"), and how a pod is told its own."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from minikube.api import names
from minikube.api.meta import annotations_of, clone

if TYPE_CHECKING:
    from minikube.api.types.batch import Job
    from minikube.api.types.core import EnvVar, Pod

INDEX = "batch.kubernetes.io/job-completion-index"


def is_indexed(job: Job) -> bool:
    return job["spec"].get("completionMode") == "Indexed"


def parse(text: str) -> list[range]:
    parts = (part.split("-") for part in text.split(",") if part)
    return [range(int(ends[0]), int(ends[-1]) + 1) for ends in parts]


def format_indexes(indexes: Iterable[int]) -> str:
    parts = []
    for _, pairs in groupby(enumerate(sorted(indexes)), key=lambda pair: pair[1] - pair[0]):
        run = [str(index) for _, index in pairs]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return ",".join(parts)


def index_of(job: Job, pod: Pod) -> int | None:
    """None unless it has one that the Job (still) asks for."""
    text = annotations_of(pod).get(INDEX, "")
    return int(text) if is_indexed(job) and text.isdecimal() and int(text) < job["spec"]["completions"] else None


def assign(job: Job, pod: Pod, index: int) -> None:
    name, metadata, spec = job["metadata"]["name"], pod["metadata"], clone(pod["spec"])
    metadata["annotations"][INDEX] = metadata["labels"][INDEX] = str(index)
    metadata["generateName"] = f"{name[: names.MAX_PREFIX_LENGTH - len(f'-{index}-')]}-{index}-"
    spec["hostname"] = f"{name}-{index}"
    variable: EnvVar = {
        "name": "JOB_COMPLETION_INDEX",
        "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{INDEX}']"}},
    }
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        if all(each["name"] != variable["name"] for each in container.get("env", ())):
            container.setdefault("env", []).append(variable)
    pod["spec"] = spec

"""Warnings about a volume's files, and containers' ports, that get in each other's way."""

from collections.abc import Iterator
from typing import NamedTuple

from minikube.api.kinds.pod.volumes import CREDENTIALS
from minikube.api.resource import Json
from minikube.api.validation.field import Field, show

SOURCES = {
    "configMap": "ConfigMap",
    "secret": "Secret",
    "downwardAPI": "DownwardAPI",
    "serviceAccountToken": "ServiceAccountToken",
}


class File(NamedTuple):
    prefix: str  # Its path and a slash, with which all beneath it begin.
    position: int
    source: str

    def __str__(self) -> str:
        return show(self.prefix[:-1]) + (f" ({self.source})" if self.source else "")


def path_warnings(volume: Json) -> Iterator[str]:
    if volume.get("projected") == CREDENTIALS:  # Nearly every pod has that one.
        return
    if "projected" in volume:
        paths = [file for source in volume["projected"].get("sources") or () for file in _files(source)]
        title = "Projected"
    else:
        own = list(_files(volume))
        paths, title = [(path, "") for path, _ in own], own[0][1] if own else ""
    files = sorted(File(f"{path.rstrip('/')}/", position, source) for position, (path, source) in enumerate(paths))
    outer = None
    for file in files:
        if outer and file.prefix.startswith(outer.prefix):
            earlier, later = sorted((outer, file), key=lambda each: each.position)
            yield f'volume "{volume.get("name")}" ({title}): overlapping paths: {later} with {earlier}'
        else:
            outer = file


def _files(holder: Json) -> Iterator[tuple[str, str]]:
    for field in holder.keys() & SOURCES.keys():
        source = holder[field]
        name = source.get("secretName") or source.get("name")
        for item in source.get("items") or [source]:
            if "path" in item:
                yield item["path"], f'{SOURCES[field]} "{name}"' if name else SOURCES[field]


def port_warnings(ports: list[Field]) -> Iterator[str]:
    """Each port is compared with the first that has its number, and the first that has its name."""
    first_with_number: dict[object, Field] = {}
    first_with_name: dict[str, Field] = {}
    for port in ports:
        first = first_with_number.setdefault((port.get("containerPort"), port.get("protocol")), port)
        if first is not port and (relation := _relation(port, first)):
            yield f"{port.path}: {relation} port definition with {first.path}"
        if "name" in port and (first := first_with_name.setdefault(port.get("name"), port)) is not port:
            yield (
                f'{port.path}: duplicate port name "{port.get("name")}" with {first.path}, '
                f"services and probes that select ports by name will use {first.path}"
            )


def _relation(port: Field, other: Field) -> str:
    same_port = port.get("hostPort") == other.get("hostPort")
    if same_port and port.get("hostIP") == other.get("hostIP"):
        return "duplicate"
    if not (port.get("hostPort") and other.get("hostPort")):
        return "overlapping"
    return "dangerously ambiguous" if same_port and ("hostIP" in port) != ("hostIP" in other) else ""

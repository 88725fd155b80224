"""The server's Tables, laid out as kubectl lays them out."""

import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import click

from minikube.api.resource import Object
from minikube.cli.kube.targets import ObjectRef

ACCEPT = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"
STATUS_COLOURS = {
    "green": r"Running|Ready|Bound|Active|Available",
    "red": r".*(Err|BackOff|Fail|Invalid|OOM|Evicted|NotReady|Lost|Unknown).*",
    "yellow": r"Pending|Terminating|ContainerCreating|PodInitializing|Init:.*|.*SchedulingDisabled",
}


class Layout(NamedTuple):
    wide: bool = False
    namespaces: bool = False
    kinds: bool = False
    show_labels: bool = False
    label_columns: Sequence[str] = ()

    def heading(self, target: ObjectRef, columns: list[Object]) -> list[str]:
        titles = [column["name"].upper() for column in columns if self._shows(column)]
        titles += [label.rpartition("/")[2].upper() for label in self.label_columns]
        return self._with_extra_columns(target, "NAMESPACE", titles, "LABELS")

    def line(self, target: ObjectRef, columns: list[Object], row: Object) -> list[str]:
        metadata = (row.get("object") or {}).get("metadata", {})
        labels = metadata.get("labels") or {}
        pairs = zip(columns, row["cells"], strict=False)
        cells = [self._cell(target, column, value) for column, value in pairs if self._shows(column)]
        cells += [labels.get(label, "") for label in self.label_columns]
        all_labels = ",".join(f"{name}={value}" for name, value in sorted(labels.items())) or "<none>"
        return self._with_extra_columns(target, metadata.get("namespace", ""), cells, all_labels)

    def _with_extra_columns(self, target: ObjectRef, namespace: str, cells: list[str], labels: str) -> list[str]:
        if self.namespaces and target.resource.namespaced:
            cells = [namespace, *cells]
        return [*cells, labels] if self.show_labels else cells

    def _cell(self, target: ObjectRef, column: Object, value: Any) -> str:
        text = _text(value)
        if self.kinds and column.get("format") == "name":
            return f"{target.kind}/{text}"
        if column["name"] == "Status" and sys.stdout.isatty():
            return click.style(
                text, fg=next((c for c, words in STATUS_COLOURS.items() if re.fullmatch(words, text)), None)
            )
        return text

    def _shows(self, column: Object) -> bool:
        return self.wide or not column.get("priority")


def as_table(reply: Object) -> Object:
    """A server that has no Table for a resource sends the objects, of which only the names are shown."""
    if reply.get("kind") == "Table":
        return reply
    rows = [{"cells": [obj["metadata"]["name"]], "object": obj} for obj in reply.get("items", [reply])]
    return {"metadata": reply["metadata"], "columnDefinitions": [{"name": "Name", "format": "name"}], "rows": rows}


def _text(cell: Any) -> str:
    if cell is None or isinstance(cell, bool):
        return {None: "", True: "true", False: "false"}[cell]
    first, newline, _ = str(cell).partition("\n")
    return (f"{first}..." if newline else first).replace("\x1b", "^[")

"""The server's Tables, laid out as kubectl lays them out."""

from typing import Any, NamedTuple

from minikube.api.resource import Object
from minikube.cli.kube.targets import Target

ACCEPT = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"


class Layout(NamedTuple):
    wide: bool = False
    namespaces: bool = False
    kinds: bool = False
    show_labels: bool = False
    label_columns: tuple[str, ...] = ()

    def heading(self, target: Target, columns: list[Object]) -> list[str]:
        return [
            *["NAMESPACE"] * self._shows_namespace(target),
            *(column["name"].upper() for column in columns if self._shows(column)),
            *(label.rpartition("/")[2].upper() for label in self.label_columns),
            *["LABELS"] * self.show_labels,
        ]

    def line(self, target: Target, columns: list[Object], row: Object) -> list[str]:
        metadata = (row.get("object") or {}).get("metadata", {})
        labels = metadata.get("labels") or {}
        cells = [
            f"{target.kind}/{cell}" if self.kinds and column.get("format") == "name" else _text(cell)
            for column, cell in zip(columns, row["cells"], strict=False)
            if self._shows(column)
        ]
        return [
            *[metadata.get("namespace", "")] * self._shows_namespace(target),
            *cells,
            *(labels.get(label, "") for label in self.label_columns),
            *[",".join(f"{name}={value}" for name, value in sorted(labels.items())) or "<none>"] * self.show_labels,
        ]

    def _shows(self, column: Object) -> bool:
        return self.wide or not column.get("priority")

    def _shows_namespace(self, target: Target) -> bool:
        return self.namespaces and target.resource.namespaced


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
    return (first + "..." * bool(newline)).replace("\x1b", "^[")

"""Finds, among many selectors, the few that could match a set of labels."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Generic, TypeVar

from minikube.api.selectors import Selector

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Label = tuple[str, str]
NO_LABEL: Label = ("", "")


def index_labels(selector: Selector) -> list[Label]:
    """Labels of which whatever matches has exactly one, if the selector names any."""
    for key, operator, values in selector.requirements:
        if operator == "In":
            return [(key, value) for value in values]
    return []


class SelectorIndex(Generic[K, V]):
    """A dictionary whose entries are each filed under a selector."""

    def __init__(self) -> None:
        self.entries: dict[K, V] = {}
        self._by_label: dict[Label, dict[K, V]] = {}

    def add(self, key: K, selector: Selector, value: V) -> None:
        self.entries[key] = value
        for label in index_labels(selector) or [NO_LABEL]:
            self._by_label.setdefault(label, {})[key] = value

    def remove(self, key: K, selector: Selector) -> None:
        del self.entries[key]
        for label in index_labels(selector) or [NO_LABEL]:
            del self._by_label[label][key]
            if not self._by_label[label]:
                del self._by_label[label]

    def candidates(self, labels: Mapping[str, str]) -> Iterator[tuple[K, V]]:
        if self._by_label:
            for label in (NO_LABEL, *labels.items()):
                if label in self._by_label:
                    yield from self._by_label[label].items()

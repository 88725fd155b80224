"""What the steps of one build share."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from minikube.builder.layers import Layers, Stack
from minikube.builder.sources import Digests, SourceTree
from minikube.images.build_cache import BuildCache, StepResult
from minikube.images.image import ImageConfig, Progress
from minikube.runtime.supervisor.confine import own_privileges

if TYPE_CHECKING:
    from minikube.builder.network import BuildNetwork


class Reporter(Protocol):
    def cached(self, title: str) -> None: ...

    def running(self, title: str) -> AbstractContextManager[object]:
        """For as long as a step runs."""

    def pulling(self, name: str) -> AbstractContextManager[Progress | None]: ...

    def output(self, text: str) -> None:
        """Of the step that runs."""

    def warn(self, message: str) -> None: ...


@dataclass
class StageState:
    """A stage after some of its instructions."""

    config: ImageConfig
    stack: Stack
    arguments: dict[str, str] = field(default_factory=dict)

    @property
    def variables(self) -> dict[str, str]:
        return {**self.arguments, **self.config.env}


@dataclass
class BuildSession:
    context: SourceTree
    digests: Digests  # Of the context's files.
    layers: Layers
    cache: BuildCache
    secrets: Mapping[str, bytes]
    proxies: Mapping[str, str]
    reporter: Reporter
    files_of: Callable[[str], Stack]  # By the name of a stage or an image. It builds or pulls that if need be.
    cleanup: ExitStack

    @cached_property
    def network(self) -> "BuildNetwork":
        from minikube.builder.network import open_network  # Here, as most rebuilds run no command.

        return self.cleanup.enter_context(open_network(self.proxies, self.reporter.warn))

    @cached_property
    def has_only_one_id(self) -> bool:
        return own_privileges().only_one_id

    def step(self, title: str, parts: Mapping[str, Callable[[], StepResult]]) -> list[StepResult]:
        """Most steps have one part. Each comes from the cache by its key, or else is made and remembered."""
        results = [self.layers.cached(key) for key in parts]
        if all(results):
            self.reporter.cached(title)
            return list(filter(None, results))
        with self.reporter.running(title):
            made = [result or make() for result, make in zip(results, parts.values(), strict=True)]
        for key, result in zip(parts, made, strict=True):
            self.layers.remember(key, result)
        return made

"""For `mkube(fresh=True)`: a checkpoint of each cluster, as the fixtures that outlast a test left it.

Such a fixture may be set up or torn down between any two tests. So the tests' changes are undone before it runs, and
a new checkpoint is taken after.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from minikube.testing.cluster import Checkpoint, Cluster


class Checkpoints:
    def __init__(self, is_fresh: Callable[[pytest.Item], bool]) -> None:
        self._is_fresh = is_fresh
        self._checkpoints: dict[Cluster, Checkpoint] = {}
        self._test_has_begun = False

    @contextmanager
    def following(self, cluster: Cluster) -> Iterator[None]:
        self._checkpoints[cluster] = cluster.checkpoint()
        yield
        del self._checkpoints[cluster]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._test_has_begun = False

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            self._begin(request.node)
        if fixturedef.scope == "function" or fixturedef.func.__module__.startswith(("_pytest.", "minikube.")):
            return (yield)
        if not self._test_has_begun:  # A test may ask for a fixture halfway through.
            self._reset()
        request.addfinalizer(self._save)  # Finalizers run last to first, so the fixture's own runs between these two.
        try:
            return (yield)
        finally:
            request.addfinalizer(self._reset)
            self._save()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._begin(item)

    def _begin(self, test: pytest.Item) -> None:
        """After the wider fixtures, and before the test's own."""
        if not self._test_has_begun and self._is_fresh(test):
            self._reset()
        self._test_has_begun = True

    def _save(self) -> None:
        self._checkpoints = {cluster: cluster.checkpoint() for cluster in self._checkpoints}

    def _reset(self) -> None:
        for cluster, checkpoint in self._checkpoints.items():
            cluster.reset(checkpoint)

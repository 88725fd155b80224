"""The pytest plugin. It is loaded by every run, so it imports the rest of mkube only when a test wants a cluster."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from minikube.testing.cluster import Cluster
    from minikube.testing.fresh import Checkpoints

IN_USE: pytest.StashKey[Cluster] = pytest.StashKey()
CHECKPOINTS: pytest.StashKey[Checkpoints] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mkube")
    for name, summary in (("nodes", "how many nodes (1)"), ("fake-nodes", "how many nodes that only pretend (0)")):
        group.addoption(f"--mkube-{name}", type=int, metavar="N", help=f"the test cluster: {summary}")
    group.addoption("--mkube-control-plane-only", action="store_true", help="the test cluster: no real nodes")
    group.addoption(
        "--mkube-registry-login", action="store_true", help="the test cluster: pods may use your `docker login`"
    )
    summary = "the test cluster: pods may reach this port of the loopback, at host.mkube.internal"
    group.addoption("--mkube-host-port", type=int, action="append", default=[], metavar="PORT", help=summary)


def pytest_configure(config: pytest.Config) -> None:
    signature = "mkube(nodes=1, fake_nodes=0, control_plane_only=False, fresh=False)"
    config.addinivalue_line("markers", f"{signature}: the cluster that mkube_cluster gives")


def pytest_collection_finish(session: pytest.Session) -> None:
    if any(map(_is_fresh, session.items)):
        from minikube.testing.fresh import Checkpoints

        session.config.stash[CHECKPOINTS] = Checkpoints(_is_fresh)
        session.config.pluginmanager.register(session.config.stash[CHECKPOINTS])


def _is_fresh(item: pytest.Item) -> bool:
    return bool(next((mark.kwargs["fresh"] for mark in item.iter_markers("mkube") if "fresh" in mark.kwargs), False))


def _chosen(item: pytest.Item, cluster_with: Callable[..., Cluster]) -> Cluster:
    """A marker that only says `fresh` leaves the choice of nodes to that of the class or module."""
    for mark in item.iter_markers("mkube"):
        if mark.args or set(mark.kwargs) != {"fresh"}:
            return cluster_with(*mark.args, **{name: value for name, value in mark.kwargs.items() if name != "fresh"})
    return cluster_with()


@pytest.fixture(scope="session")
def _mkube_clusters(pytestconfig: pytest.Config) -> Iterator[Callable[..., Cluster]]:
    """One for each combination of nodes that is asked for. Each xdist worker is a session of its own."""
    from concurrent.futures import ThreadPoolExecutor

    from minikube.testing.cluster import Cluster

    options, started = pytestconfig.option, dict[tuple[int, int], Cluster]()

    def cluster_with(
        nodes: int | None = None, fake_nodes: int | None = None, control_plane_only: bool | None = None
    ) -> Any:
        if control_plane_only is None:
            control_plane_only = nodes is None and options.mkube_control_plane_only
        real = 0 if control_plane_only else next(each for each in (nodes, options.mkube_nodes, 1) if each is not None)
        fake = (options.mkube_fake_nodes or 0) if fake_nodes is None else fake_nodes
        if (real, fake) not in started:
            cluster = Cluster(
                nodes=real,
                fake_nodes=fake,
                control_plane_only=not real,
                registry_login=options.mkube_registry_login,
                host_ports=options.mkube_host_port,
            )
            with ThreadPoolExecutor(1) as executor:
                executor.submit(_load_official_client)
                started[real, fake] = stack.enter_context(cluster)
            if checkpoints := pytestconfig.stash.get(CHECKPOINTS, None):
                stack.enter_context(checkpoints.following(cluster))
        return started[real, fake]

    with ExitStack() as stack:
        yield cluster_with


def _load_official_client() -> None:
    """If the tests import it. It loads its classes on first use, which takes as long as starting a cluster."""
    getattr(sys.modules.get("kubernetes.client"), "CoreV1Api", None)


@pytest.fixture(scope="session")
def mkube_session_cluster(_mkube_clusters: Callable[..., Cluster]) -> Cluster:
    """The cluster of tests that have no `mkube` marker, in the namespace `default`: for what they all share."""
    return _mkube_clusters()


@pytest.fixture
def mkube_cluster(request: pytest.FixtureRequest, _mkube_clusters: Callable[..., Cluster]) -> Iterator[Cluster]:
    """A running cluster, in a namespace that is this test's alone. KUBECONFIG points at it during the test."""
    shared = _chosen(request.node, _mkube_clusters)
    with shared.isolated() as cluster, pytest.MonkeyPatch.context() as patch:
        for name, value in cluster.env.items():
            patch.setenv(name, value)
        request.node.stash[IN_USE] = cluster
        yield cluster


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when != "teardown" and (cluster := item.stash.get(IN_USE, None)):
        from minikube.api.errors import MkubeError

        sources: dict[str, Callable[[], str]] = {
            f"mkube why ({cluster.namespace})": cluster.why,
            f"mkube logs ({cluster.namespace})": cluster.logs,
            "what this machine lacks": lambda: "\n".join(cluster.limitations),
        }
        for title, gather in sources.items():
            try:
                text = gather()
            except (MkubeError, TimeoutError) as error:  # The test may have broken the cluster itself.
                text = f"not available: {error}"
            if text:
                report.sections.append((title, text))
    return report

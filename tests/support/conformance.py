"""Marks that tie a scenario to Kubernetes' conformance list, and the choice of which scenarios a run takes.

@conformance("Pods, update")                                A test of the list, by its `testname`.
@conformance("DNS, cluster", which="/etc/hosts entries")    Where names repeat: a part of its `codename`.
@needs("several nodes")                                     Or "cluster DNS": what a one-node reference lacks.
@slow                                                       Left to `scripts/conformance`, or to `--slow`.
"""

import json
from pathlib import Path

import pytest

conformance = pytest.mark.conformance
needs = pytest.mark.needs
slow = pytest.mark.slow


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the scenarios that wait a long time")
    parser.addoption("--outcomes", type=Path, help="write to this file, as JSON, which scenarios passed")


def pytest_configure(config):
    config.addinivalue_line("markers", "conformance(name, which=''): covers that test of the conformance list")
    config.addinivalue_line("markers", "needs(what): cannot be judged on the cluster that --kubeconfig names")
    config.addinivalue_line("markers", "slow: runs only with --slow")
    if config.getoption("--outcomes") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Outcomes(config.getoption("--outcomes")))


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        if item.get_closest_marker("slow") and not config.getoption("--slow"):
            return False
        return not (item.get_closest_marker("needs") and config.getoption("--kubeconfig"))

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


class Outcomes:
    """Writes whether each scenario passed, by its id."""

    def __init__(self, path):
        self._path = path
        self._passed = {}

    def pytest_runtest_logreport(self, report):
        self._passed[report.nodeid] = self._passed.get(report.nodeid, True) and report.passed

    def pytest_sessionfinish(self):
        self._path.write_text(json.dumps(self._passed))

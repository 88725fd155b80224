"""The manual's table of kinds stays true."""

import re

import pytest

from minikube.api.kinds import rules_for
from minikube.api.resources import BUILT_IN, NODE_METRICS, POD_METRICS
from tests.support.clusters import ROOT

SERVED = {(resource.group, resource.kind): resource for resource in (*BUILT_IN, NODE_METRICS, POD_METRICS)}
ACTS, STORED, ABSENT = range(3)


def kinds_in(column):
    section = (ROOT / "docs/compatibility.md").read_text().split("## The kinds")[1].split("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("|")][2:]
    return {
        ("".join(re.findall("`(.+)`", group)), kind)
        for group, *cells in rows
        for kind in re.findall(r"\b[A-Z]\w+", cells[column])
    }


def test_every_served_kind_is_named_and_no_absent_one_is_served():
    assert kinds_in(ACTS) | kinds_in(STORED) == set(SERVED)
    assert not kinds_in(ABSENT) & set(SERVED)


@pytest.mark.parametrize("kind", sorted(kinds_in(STORED)), ids=lambda kind: kind[1])
def test_a_kind_that_is_only_stored_says_so(kind):
    warnings = rules_for(SERVED[kind]).warnings({"kind": kind[1], "metadata": {"name": "a"}})

    assert any("does not act on it" in warning for warning in warnings)

"""The kinds that the manual lists as only stored say so."""

import re

from minikube.api.kinds import rules_for
from minikube.api.resources import BUILT_IN
from tests.support.clusters import ROOT

SERVED = {resource.kind: resource for resource in BUILT_IN}


def test_a_kind_that_is_only_stored_says_so():
    section = (ROOT / "docs/compatibility.md").read_text().split("## The kinds")[1].split("\n## ")[0]
    kinds = re.findall(r"`([A-Z]\w+)`", section)

    assert kinds
    for kind in kinds:
        warnings = rules_for(SERVED[kind]).warnings({"kind": kind, "metadata": {"name": "a"}})
        assert any("does not act on it" in warning for warning in warnings), kind

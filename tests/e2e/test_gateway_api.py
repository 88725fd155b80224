"""Gateway API's definitions and examples, and broken variants of them, on mkube and on the real kube-apiserver.

Those files are not part of this project. Without them, the example operator's are compared in the same way.
"""

import pytest
import yaml

from benchmarks.envtest import real_programs
from tests.e2e.test_envtest import assets, started
from tests.parity import compare_manifests as compare
from tests.support.clusters import EXAMPLES, ROOT

GATEWAY_API = ROOT.parent / "shared/gateway-api"
PROJECTS = {"operator": ([EXAMPLES / "operator/crd.yaml"], [EXAMPLES / "operator/website.yaml"])}
if GATEWAY_API.exists():
    PROJECTS["gateway-api"] = tuple(sorted((GATEWAY_API / part).rglob("*.yaml")) for part in ("crds", "examples"))


@pytest.mark.parametrize("project", PROJECTS)
def test_examples_and_broken_variants_get_the_verdict_and_message_of_kubernetes(project, tmp_path, monkeypatch):
    definitions, examples = PROJECTS[project]
    with started(real_programs(tmp_path)) as real, started(assets(tmp_path / "home")) as ours:
        for obj in (obj for file in definitions for obj in yaml.safe_load_all(file.read_bytes())):
            for env in (real, ours) if obj["kind"] == "CustomResourceDefinition" else ():
                env.install(obj)
        custom = {(each.api_version, each.kind): each for each in compare.custom_resources(real.admin)}
        monkeypatch.setattr(compare, "RESOURCES", custom)

        verdicts = [
            (title, compare.create_object(real.admin, obj), compare.create_object(ours.admin, obj))
            for title, obj in compare.mutants(list(compare.objects_in(examples)), 400, seed=1)
        ]

    assert [(title, lines) for title, *facts in verdicts if (lines := compare.differences(*facts))] == []
    assert 0 < sum("refused with 422" in theirs for _, theirs, _ in verdicts) < len(verdicts)

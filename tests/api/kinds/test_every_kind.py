"""What must hold for every row of the table, tried on the comparison's rich manifests and on spoilt ones."""

from pathlib import Path

import pytest

from minikube.api.errors import BadRequest
from minikube.api.kinds import rules_for
from minikube.api.meta import clone
from minikube.api.resources import BUILT_IN, EVENTS_V1, HORIZONTAL_POD_AUTOSCALERS_V1
from minikube.api.schema import decode, schema_for
from tests.parity import compare_manifests
from tests.parity.compare_manifests import RESOURCES, mutants, objects_in

FILES = sorted((Path(compare_manifests.__file__).parent / "manifests").glob("*.yaml"))
SAMPLES = [
    sample
    for sample in objects_in(FILES)
    if RESOURCES[sample["apiVersion"], sample["kind"]] not in (EVENTS_V1, HORIZONTAL_POD_AUTOSCALERS_V1)
]
every_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["kind"])


def created(sample):
    rules = rules_for(RESOURCES[sample["apiVersion"], sample["kind"]])
    obj, _ = decode(schema_for(rules.resource), sample)
    obj["metadata"] = {"name": "generated", "uid": "1"} | obj["metadata"]
    if rules.resource.namespaced:
        obj["metadata"]["namespace"] = "default"
    rules.default(obj)
    rules.prepare_create(obj)
    return rules, obj


def test_every_resource_has_rules():
    assert [rules_for(resource).resource for resource in BUILT_IN] == list(BUILT_IN)


@every_sample
def test_an_object_is_valid_and_writing_it_back_changes_nothing(sample):
    rules, old = created(sample)
    assert rules.validate(old) == []

    for part in ("", *rules.subresources):
        if part == "resize" and "resources" in old["spec"]:
            continue  # A pod with pod-level resources refuses every resize.
        new, _ = decode(schema_for(rules.resource), clone(old))
        rules.default(new)
        rules.prepare_update(new, old, part)

        assert rules.validate_update(new, old, part) == []
        assert new == old


@every_sample
def test_a_damaged_object_is_refused_or_can_be_shown(sample):
    _, old = created(sample)
    for _, mutant in mutants([sample], 150, seed=0):
        try:
            rules, obj = created(mutant)
        except BadRequest:
            continue
        causes = rules.validate(obj)
        assert all(cause.field for cause in causes + rules.validate_update(obj, old))
        if not causes:
            assert len(rules.cells(obj)) == len(rules.columns)
            assert all(rules.warnings(obj))

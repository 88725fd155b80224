"""A large object takes another way through the engine, which must lead to the same results."""

from pathlib import Path

import yaml

from minikube.api.cel import Budget, Variables
from minikube.api.cel.rules import RuleTree, validate
from minikube.api.schema.custom import compile_part
from tests.support.definitions import RULES

TABLE = yaml.safe_load((Path(__file__).parents[2] / "parity/cel_expressions.yaml").read_bytes())


def test_metering_changes_no_result(monkeypatch):
    rules = [{"rule": text} for text in (*TABLE["hold"], *TABLE["fail"])]
    rules += [{"rule": "false", "messageExpression": text} for text in TABLE["give"]]
    tree = RuleTree(compile_part({**TABLE["schema"], RULES: rules}))
    direct = validate(tree, TABLE["value"], None, Budget()).causes

    monkeypatch.setattr(Variables, "is_large", True)

    assert validate(tree, TABLE["value"], None, Budget()).causes == direct
    assert len(direct) == len(TABLE["fail"]) + len(TABLE["give"])

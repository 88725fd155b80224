"""A large object takes another way through the engine, which must lead to the same results."""

import asyncio
import threading
from pathlib import Path

import pytest
import yaml

from minikube.api import cel
from minikube.api.cel import Budget, Variables, runtime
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


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x.replace('a', x).replace('a', x) != ''", "a" * 300),
        ("x.split('').join(x).split('').join(x) != ''", "a" * 300),
        ("[x]" + ".map(y, y + y)" * 16 + "[0] != ''", "a" * 1000),
        ("x.l.all(a, x.l.all(b, !x.s.matches('(a|b)*c.{20}d')))", {"l": [*range(90)], "s": 'a"' * 5000}),
    ],
)
def test_an_expression_is_stopped_though_its_input_is_small(text, value):
    with pytest.raises(cel.CostExceeded):
        cel.Environment({"x": cel.DYN}).compile(text).evaluate({"x": value})


@pytest.mark.parametrize("value", [1, 1.5, "a", "a" * 1500, [1] * 1500])
def test_checking_the_size_of_a_sum_does_not_change_it(value):
    assert cel.Environment({"x": cel.DYN}).compile("x + x").evaluate({"x": value}) == value + value


async def test_long_work_leaves_the_other_threads_free():
    released = threading.Event()

    def work(budget):
        budget.leave_event_loop()
        return released.wait(30)

    assert all((await asyncio.gather(*(cel.run(work) for _ in range(40)), asyncio.to_thread(released.set)))[:-1])


async def test_a_request_that_has_had_its_time_is_stopped(monkeypatch):
    monkeypatch.setattr(runtime, "SECONDS_PER_REQUEST", 0)
    expression = cel.Environment({"x": cel.DYN}).compile("x.all(y, y == 0)")

    with pytest.raises(cel.CostExceeded, match="running out of cost budget"):
        await cel.run(lambda budget: expression.evaluate({"x": [0] * 2000}, budget))

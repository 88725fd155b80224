"""PodDisruptionBudgets: their verbs, their status, and the evictions that they hold back."""

from minikube.api import clock
from tests.support.apps_api import path_of, replicated
from tests.support.conformance import conformance
from tests.support.operations import holds, operations
from tests.support.pods import pod, thing
from tests.support.waiting import until
from tests.support.workloads import conditions


def budget(name="web", **spec):
    spec = {"selector": {"matchLabels": {"app": "web"}}, **spec}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec}


def evict(apps, name):
    return apps.rest.send("POST", f"pods/{name}/eviction", thing("Eviction", name) | {"apiVersion": "policy/v1"})


def is_refused(reply):
    refusal = {"code": 429, "reason": "TooManyRequests", "details": {"causes": [{"reason": "DisruptionBudget"}]}}
    return reply.status_code == 429 and holds(reply.json(), refusal)


@conformance("PodDisruptionBudget: create, update, patch, and delete object")
def test_each_change_to_a_budget_is_observed(apps):
    with operations(apps.rest, "policy/v1", "poddisruptionbudgets") as budgets:
        web = budgets.create(budget(minAvailable="1%"))
        apps.reports(web, observedGeneration=1)
        budgets.update("web", {"spec": {"minAvailable": "2%"}})
        apps.reports(web, observedGeneration=2)
        budgets.patch("web", {"spec": {"minAvailable": "3%"}})
        apps.reports(web, observedGeneration=3)
        assert budgets.get("web")["spec"]["minAvailable"] == "3%"
        budgets.delete("web")


@conformance("PodDisruptionBudget: list and delete collection")
def test_budgets_are_listed_across_namespaces_and_deleted_in_one(apps, rest):
    kind = "policy/v1", "poddisruptionbudgets"
    with operations(apps.rest, *kind) as here, operations(rest, *kind) as there:
        there.label = here.label
        for steps, name in ((here, "a"), (here, "b"), (there, "c")):
            steps.create(budget(name, minAvailable=2))
        assert sorted(here.list(everywhere=True)) == ["a", "b", "c"]
        assert sorted(here.list()) == ["a", "b"]

        here.delete_collection()

        assert list(here.list(everywhere=True)) == ["c"]


@conformance("PodDisruptionBudget: Status updates")
def test_the_status_counts_the_pods_that_may_be_disrupted(apps):
    web = apps.create(budget(minAvailable=1))
    apps.reports(web, disruptionsAllowed=0)
    assert conditions(apps.read(web)) == {"DisruptionAllowed": ("False", "InsufficientPods")}

    for name in "abc":
        apps.create(pod(name, metadata={"labels": {"app": "web"}}))

    apps.reports(web, disruptionsAllowed=2, currentHealthy=3, desiredHealthy=1, expectedPods=3)
    assert conditions(apps.read(web)) == {"DisruptionAllowed": ("True", "SufficientPods")}


@conformance("PodDisruptionBudget: update and patch status")
def test_a_pod_that_a_client_marks_as_disrupted_stops_counting(apps):
    apps.create(pod("a", metadata={"labels": {"app": "web"}}))
    with operations(apps.rest, "policy/v1", "poddisruptionbudgets") as budgets:
        web, disrupted = budgets.create(budget(minAvailable=1)), {"a": clock.timestamp()}
        apps.reports(web, currentHealthy=1)

        budgets.update("web", {"status": {"disruptedPods": disrupted}}, "status")
        apps.reports(web, currentHealthy=0, disruptedPods=disrupted)

        apps.rest.patch(path_of(web, "status"), {"status": {"disruptedPods": None}})
        apps.reports(web, currentHealthy=1, disruptedPods=0)


@conformance("PodDisruptionBudget: block an eviction until the PDB is updated to allow it")
def test_an_eviction_is_refused_until_the_budget_is_loosened_or_deleted(apps):
    web = apps.create(budget(minAvailable=3))
    apps.create(replicated("ReplicaSet", replicas=3))
    first, second, _ = apps.ready(3)
    apps.reports(web, currentHealthy=3)
    assert is_refused(evict(apps, first))

    apps.change(web, minAvailable=2)
    apps.reports(web, disruptionsAllowed=1)
    assert evict(apps, first).status_code == 201
    assert first not in apps.ready(3)

    apps.change(web, minAvailable=None, maxUnavailable=0)
    apps.reports(web, currentHealthy=3, desiredHealthy=3)
    assert is_refused(evict(apps, second))

    apps.rest.delete(path_of(web))
    assert evict(apps, second).status_code == 201
    until(lambda: second not in apps.pods())

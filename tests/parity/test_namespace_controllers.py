"""What the controllers do within a namespace: quota usage, budgets, token Secrets, and emptying it."""

from minikube.api.meta import condition_of
from tests.support.placement import pod
from tests.support.waiting import until


def unschedulable(kubectl, name, **more):
    return pod(name, {"app": "web"}, namespace=kubectl.namespace, nodeSelector={"no-such": "label"}, **more)


def test_a_quota_shows_what_is_used(kubectl):
    kubectl.apply(unschedulable(kubectl, "a", cpu="750m"), unschedulable(kubectl, "b", cpu="750m"))

    kubectl("create", "quota", "q", "--hard=pods=5,cpu=2,limits.memory=1Gi,count/configmaps=9")

    expected = {"pods": "2", "cpu": "1500m", "limits.memory": "0", "count/configmaps": "1"}
    until(lambda: kubectl.get("quota", "q")["status"]["used"] == expected)


def test_a_budget_over_unready_pods_allows_nothing(kubectl):
    kubectl.apply(unschedulable(kubectl, "a"))

    kubectl("create", "pdb", "web", "--selector=app=web", "--min-available=1")

    kubectl("wait", "--for=jsonpath={.status.expectedPods}=1", "pdb/web")
    status = kubectl.get("pdb", "web")["status"]
    assert (status["currentHealthy"], status["desiredHealthy"], status["disruptionsAllowed"]) == (0, 1, 0)
    assert [(each["status"], each["reason"]) for each in status["conditions"]] == [("False", "InsufficientPods")]


def test_a_token_secret_is_filled_in(kubectl):
    metadata = {"name": "token", "annotations": {"kubernetes.io/service-account.name": "default"}}

    kubectl.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token"}
    )

    until(lambda: kubectl.get("secret", "token")["data"].keys() == {"ca.crt", "namespace", "token"})


def test_a_terminating_namespace_names_what_holds_it(kubectl):
    kubectl.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "held", "finalizers": ["example.com/hold"]}}
    )

    kubectl("delete", "namespace", kubectl.namespace, "--wait=false")

    kubectl("wait", "--for=condition=NamespaceFinalizersRemaining", f"namespace/{kubectl.namespace}")
    remaining = condition_of(kubectl.get("namespace", kubectl.namespace), "NamespaceContentRemaining")
    kubectl("patch", "configmap", "held", "-p", '{"metadata": {"finalizers": null}}')
    assert remaining["message"] == "Some resources are remaining: configmaps. has 1 resource instances"
    kubectl("wait", "--for=delete", f"namespace/{kubectl.namespace}", "--timeout=60s")

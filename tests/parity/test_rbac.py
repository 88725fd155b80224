"""Who may do what, as kubectl shows it."""

import json

import pytest

from tests.support.waiting import until


def can(kubectl, user, *question):
    return kubectl("auth", "can-i", f"--as={user}", *question, check=False).stdout.startswith("yes")


def test_a_role_grants_what_it_lists_and_no_more(kubectl, namespace):
    kubectl("create", "role", "reader", "--verb=get,list", "--resource=pods,pods/log")
    kubectl("create", "rolebinding", "reader", "--role=reader", "--user=jo")

    until(lambda: can(kubectl, "jo", "get", "pods", "--subresource=log"))
    assert not can(kubectl.within("default"), "jo", "list", "pods")
    assert "pods/log" in kubectl("auth", "can-i", "--list", "--as=jo")
    assert kubectl("get", "secret", "key", "--as=jo", check=False).stderr == (
        'Error from server (Forbidden): secrets "key" is forbidden: '
        f'User "jo" cannot get resource "secrets" in API group "" in the namespace "{namespace}"\n'
    )


@pytest.mark.parametrize(
    ("role", "allowed", "denied"),
    [
        ("view", "list deployments.apps", "get secrets"),
        ("edit", "get secrets", "create rolebindings"),
        ("admin", "create rolebindings", "create resourcequotas"),
    ],
)
def test_the_standard_roles(module_kubectl, role, allowed, denied):
    module_kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")

    until(lambda: can(module_kubectl, role, *allowed.split()))
    assert not can(module_kubectl, role, *denied.split())


def test_nobody_grants_more_than_they_hold(kubectl):
    kubectl("create", "rolebinding", "jo", "--clusterrole=admin", "--user=jo")
    until(lambda: kubectl("create", "rolebinding", "sam", "--clusterrole=view", "--user=sam", "--as=jo"))

    binding = kubectl(
        "create", "rolebinding", "all", "--clusterrole=cluster-admin", "--user=jo", "--as=jo", check=False
    )
    role = kubectl("create", "role", "quota", "--verb=get,update", "--resource=resourcequotas", "--as=jo", check=False)

    assert "is attempting to grant RBAC permissions not currently held" in binding.stderr
    assert role.stderr.splitlines()[1:] == ['{APIGroups:[""], Resources:["resourcequotas"], Verbs:["update"]}']


def test_a_service_account_token_is_good_until_the_account_goes(kubectl, namespace):
    kubectl("create", "serviceaccount", "robot")
    token = kubectl("create", "token", "robot", "--audience=vault").strip()

    def review():
        spec = {"token": token, "audiences": ["vault"]}
        body = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": spec}
        return json.loads(kubectl("create", "-f", "-", "-o", "json", input=json.dumps(body)))["status"]

    user = review()["user"]
    assert user["username"] == f"system:serviceaccount:{namespace}:robot"
    assert json.loads(kubectl("auth", "whoami", "-o", "json", f"--as={user['username']}"))["status"]["userInfo"] == {
        "username": user["username"],
        "groups": user["groups"],
    }

    kubectl("delete", "serviceaccount", "robot")
    until(lambda: "invalidated" in review().get("error", "") or "not found" in review().get("error", ""))


CONTROLLER = "system:serviceaccount:kube-system:"


@pytest.mark.parametrize(
    ("user", "allowed", "denied"),
    [
        ("system:kube-scheduler", "list resourceclaims.resource.k8s.io", "get secrets"),
        ("system:kube-scheduler", "update leases/kube-scheduler", "delete leases/kube-scheduler"),
        ("system:kube-scheduler", "get configmaps/extension-apiserver-authentication", "get configmaps/other"),
        ("system:kube-controller-manager", "create serviceaccounts --subresource=token", "create pods"),
        ("system:kube-proxy", "watch endpointslices", "list pods"),
        (CONTROLLER + "deployment-controller", "create replicasets.apps", "create pods"),
        (CONTROLLER + "replicaset-controller", "create pods", "get secrets"),
    ],
)
def test_each_component_has_its_own_role(admin, user, allowed, denied):
    assert can(admin.within("kube-system"), user, *allowed.split())
    assert not can(admin.within("kube-system"), user, *denied.split())


def test_the_role_for_nodes_is_bound_to_nobody(admin):
    assert "subjects" not in admin.get("clusterrolebinding", "system:node")
    assert not can(admin, "system:node:nowhere", "--as-group=system:nodes", "get", "secrets/key")

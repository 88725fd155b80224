import pytest

from minikube.api.errors import BadRequest, Forbidden, NotFound
from minikube.api.meta import key_of
from minikube.api.resources import LOCAL_SUBJECT_ACCESS_REVIEWS, ROLE_BINDINGS, ROLES
from minikube.apiserver.auth import ANONYMOUS, Attributes, User
from minikube.apiserver.auth.policy_rules import rule

JO = User("jo", ("team", "system:authenticated"))
METADATA = {"namespace": "default", "name": "granted"}


def binding(kind, name, subject=("User", "jo")):
    subjects = [{"kind": subject[0], "name": subject[1]}]
    return {"metadata": METADATA, "roleRef": {"kind": kind, "name": name}, "subjects": subjects}


@pytest.fixture
def grant(api):
    async def grant(*rules):
        await api.create(ROLES, {"metadata": METADATA, "rules": list(rules)})
        await api.create(ROLE_BINDINGS, binding("Role", "granted"))

    return grant


async def test_by_default_a_user_may_only_discover_and_an_anonymous_one_not_even_that(can):
    assert can(JO, "get", "/apis/apps/v1") and can(ANONYMOUS, "get", "/healthz")
    assert not can(JO, "list", "pods", "default") and not can(JO, "get", "/metrics")
    assert not can(ANONYMOUS, "get", "/apis")


async def test_a_binding_holds_in_its_namespace_while_it_names_the_subject(api, can):
    bound = await api.create(ROLE_BINDINGS, binding("ClusterRole", "view", ("Group", "team")))
    assert can(JO, "list", "pods", "default")
    assert not can(JO, "list", "secrets", "default")
    assert not can(JO, "list", "pods", "kube-system") and not can(JO, "list", "pods")
    assert not can(User("team"), "list", "pods", "default")

    robot = User("system:serviceaccount:default:robot")
    await api.update(ROLE_BINDINGS, {**bound, "subjects": [{"kind": "ServiceAccount", "name": "robot"}]})
    assert can(robot, "list", "pods", "default") and not can(JO, "list", "pods", "default")

    await api.delete(ROLE_BINDINGS, key_of(bound))
    assert not can(robot, "list", "pods", "default")


async def test_rules_tell_names_and_subresources_apart(grant, can):
    await grant(
        rule("get", "pods"), rule("update", "*/scale", "*"), {**rule("list", "secrets"), "resourceNames": ["a"]}
    )

    assert not can(JO, "get", "pods/exec", "default", "web")
    assert can(JO, "update", "deployments.apps/scale", "default", "web")
    assert not can(JO, "update", "deployments.apps", "default", "web")
    assert can(JO, "list", "secrets", "default", fields="metadata.name=a")
    for fields in ("", "metadata.name=b", "metadata.name!=a", "nonsense"):
        assert not can(JO, "list", "secrets", "default", fields=fields)


def write(auth, resource, obj):
    auth.admit(Attributes(JO, "create", resource.group, resource.plural, namespace="default"), obj, None)


async def test_a_role_may_hold_only_what_its_author_does(auth, grant):
    await grant(rule("get", "pods"), rule("list", "pods"), {**rule("get", "secrets"), "resourceNames": ["a"]})

    write(auth, ROLES, {"metadata": METADATA, "rules": [rule("get list", "pods")]})
    with pytest.raises(Forbidden) as refusal:
        write(auth, ROLES, {"metadata": METADATA, "rules": [rule("get", "pods secrets"), rule("*", "pods")]})

    assert refusal.value.message.splitlines()[1:] == [
        '{APIGroups:[""], Resources:["pods"], Verbs:["*"]}',
        '{APIGroups:[""], Resources:["secrets"], Verbs:["get"]}',
    ]


async def test_a_vast_role_is_judged_without_spelling_it_out(auth, grant):
    await grant(rule("get", "*", "*"))
    many = [f"n{number}" for number in range(2000)]
    vast = {"apiGroups": many, "resources": many, "resourceNames": many}

    write(auth, ROLES, {"metadata": METADATA, "rules": [{**vast, "verbs": ["get"]}]})
    with pytest.raises(Forbidden):
        write(auth, ROLES, {"metadata": METADATA, "rules": [{**vast, "verbs": ["get", "list"]}]})


async def test_escalate_and_bind_lift_the_check(auth, grant):
    await grant(
        rule("escalate", "roles", ROLES.group), {**rule("bind", "clusterroles", ROLES.group), "resourceNames": ["view"]}
    )

    write(auth, ROLES, {"metadata": METADATA, "rules": [rule("*", "*", "*")]})
    write(auth, ROLE_BINDINGS, binding("ClusterRole", "view"))
    with pytest.raises(Forbidden, match="not currently held"):
        write(auth, ROLE_BINDINGS, binding("ClusterRole", "edit"))
    with pytest.raises(NotFound):
        write(auth, ROLE_BINDINGS, binding("ClusterRole", "made-later"))


async def test_a_local_review_cannot_ask_about_another_namespace(auth):
    spec = {"user": "jo", "resourceAttributes": {"namespace": "kube-system", "verb": "get", "resource": "pods"}}

    with pytest.raises(BadRequest):
        auth.review(JO, LOCAL_SUBJECT_ACCESS_REVIEWS, {"metadata": {"namespace": "default"}, "spec": spec})


async def test_a_trial_sees_the_bindings_that_its_file_changes(api, sockets, store):
    await api.create(ROLE_BINDINGS, binding("ClusterRole", "admin"))
    given_up = {
        "apiVersion": ROLES.api_version,
        "kind": "RoleBinding",
        **binding("ClusterRole", "admin"),
        "subjects": [],
    }
    after = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    jo, revision = sockets.over_tls(JO.name, *JO.groups), store.revision

    reply = await jo.post("/apply", json={"apiVersion": "v1", "kind": "List", "items": [given_up, after]})

    assert (reply.json()["message"][:8], reply.status_code, store.revision) == ("object 2", 403, revision)
    assert (await jo.post("/apply", json=after)).status_code == 200

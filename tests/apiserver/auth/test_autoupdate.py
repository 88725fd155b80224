from minikube.api.resource import Key
from minikube.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES
from minikube.apiserver.auth.autoupdate import AUTOUPDATE

DISCOVERY = Key("", "system:discovery")
OWN_RULE = {"verbs": ["get"], "nonResourceURLs": ["/own"]}
JO = {"kind": "User", "apiGroup": CLUSTER_ROLES.group, "name": "jo"}


async def test_a_role_and_a_binding_regain_what_they_lost_and_keep_what_they_gained(server, api):
    role, binding = await api.get(CLUSTER_ROLES, DISCOVERY), await api.get(CLUSTER_ROLE_BINDINGS, DISCOVERY)
    await api.patch(CLUSTER_ROLES, DISCOVERY, {"metadata": {"labels": None}, "rules": [OWN_RULE]})
    await api.patch(CLUSTER_ROLE_BINDINGS, DISCOVERY, {"subjects": [JO]})

    await server.bootstrap()

    mended = await api.get(CLUSTER_ROLES, DISCOVERY)
    assert (mended["rules"], mended["metadata"]["labels"]) == ([OWN_RULE, *role["rules"]], role["metadata"]["labels"])
    assert (await api.get(CLUSTER_ROLE_BINDINGS, DISCOVERY))["subjects"] == [JO, *binding["subjects"]]


async def test_a_role_that_opts_out_or_grants_more_is_left_alone(server, api, store):
    await api.patch(CLUSTER_ROLES, DISCOVERY, {"metadata": {"annotations": {AUTOUPDATE: "false"}}, "rules": []})
    wider = [{"verbs": ["*"], "nonResourceURLs": ["*"]}]
    await api.patch(CLUSTER_ROLES, Key("", "system:public-info-viewer"), {"rules": wider})
    revision = store.revision

    await server.bootstrap()

    assert store.revision == revision


async def test_a_binding_to_another_role_is_replaced_without_its_subjects(server, api):
    name = Key("", "cluster-admin")
    standard = await api.get(CLUSTER_ROLE_BINDINGS, name)
    await api.delete(CLUSTER_ROLE_BINDINGS, name)
    other = {"metadata": {"name": name.name}, "roleRef": {**standard["roleRef"], "name": "view"}, "subjects": [JO]}
    await api.create(CLUSTER_ROLE_BINDINGS, other)

    await server.bootstrap()

    mended = await api.get(CLUSTER_ROLE_BINDINGS, name)
    assert (mended["roleRef"], mended["subjects"]) == (standard["roleRef"], standard["subjects"])

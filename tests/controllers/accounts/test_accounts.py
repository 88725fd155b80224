from base64 import b64decode

import pytest

from minikube.api.resource import Key
from minikube.api.resources import CLUSTER_ROLES, CONFIG_MAPS, NAMESPACES, SECRETS, SERVICE_ACCOUNTS, TOKEN_REVIEWS
from minikube.api.well_known import ACCOUNT_NAME, TOKEN_TYPE
from minikube.controllers.accounts import defaults, roles, tokens
from tests.support.placement import key, names, settle

pytestmark = pytest.mark.looptime


async def test_a_namespaces_account_and_ca_are_made_and_restored(api, context, start):
    start(defaults.keep_service_account(context))
    start(defaults.publish_root_ca(context, "the CA"))
    account, ca = Key("shop", "default"), Key("shop", "kube-root-ca.crt")
    await api.create(NAMESPACES, {"metadata": {"name": "shop"}})
    await settle()

    await api.delete(SERVICE_ACCOUNTS, account)
    await api.patch(CONFIG_MAPS, ca, {"data": {"ca.crt": "forged"}})
    await settle()

    assert await api.get(SERVICE_ACCOUNTS, account)
    assert (await api.get(CONFIG_MAPS, ca))["data"] == {"ca.crt": "the CA"}


async def test_a_token_secret_is_filled_in_and_ends_with_its_account(api, context, start):
    start(tokens.run(context, "the CA"))
    await api.create(SERVICE_ACCOUNTS, {"metadata": {"namespace": "default", "name": "robot"}})
    metadata = {"namespace": "default", "name": "token", "annotations": {ACCOUNT_NAME: "robot"}}

    await api.create(SECRETS, {"metadata": metadata, "type": TOKEN_TYPE})
    await settle()

    data = {name: b64decode(value).decode() for name, value in (await api.get(SECRETS, key("token")))["data"].items()}
    review = await api.create(TOKEN_REVIEWS, {"spec": {"token": data.pop("token")}})
    assert review["status"]["user"]["username"] == "system:serviceaccount:default:robot"
    assert data == {"ca.crt": "the CA", "namespace": "default"}

    await api.delete(SERVICE_ACCOUNTS, key("robot"))
    await settle()
    assert await names(api, SECRETS) == []


async def test_a_labelled_role_reaches_admin_through_view_and_edit_until_it_is_deleted(api, context, start):
    start(roles.run(context))
    rule = {"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["get"]}
    labels = {"rbac.authorization.k8s.io/aggregate-to-view": "true"}

    await api.create(CLUSTER_ROLES, {"metadata": {"name": "widgets", "labels": labels}, "rules": [rule]})
    await settle()
    assert rule in (await api.get(CLUSTER_ROLES, Key("", "admin")))["rules"]

    await api.delete(CLUSTER_ROLES, Key("", "widgets"))
    await settle()
    assert rule not in (await api.get(CLUSTER_ROLES, Key("", "admin")))["rules"]


async def test_a_built_in_role_loses_its_rules_with_its_last_match(api, context, start):
    start(roles.run(context))
    await settle()

    await api.delete(CLUSTER_ROLES, Key("", "system:aggregate-to-view"))
    await settle()

    assert not (await api.get(CLUSTER_ROLES, Key("", "view"))).get("rules")

"""Guards that close an Ingress or cut a pod off."""

import pytest

from minikube.api import resources as kinds
from minikube.api.kinds import rules_for
from minikube.api.resource import Key
from minikube.diagnose import report, why_object
from tests.support.waiting import eventually

pytestmark = pytest.mark.looptime

NGINX = "nginx.ingress.kubernetes.io/"


def ingress(name, host, annotations, ingress_class="nginx"):
    metadata = {"namespace": "default", "name": name, "annotations": annotations}
    return {"metadata": metadata, "spec": {"ingressClassName": ingress_class, "rules": [{"host": host}]}}


async def said(api, resource, name):
    return report(await why_object(api, resource, Key("default", name)))


async def test_the_annotation_that_closes_an_ingress_is_named(api):
    for each in (
        ingress("basic", "a.test", {f"{NGINX}auth-type": "basic"}),
        ingress("mutual", "b.test", {f"{NGINX}auth-tls-secret": "default/ca"}),
        ingress("plain", "b.test", {}),
        ingress("canary", "c.test", {f"{NGINX}canary": "true"}),
        ingress("theirs", "d.test", {f"{NGINX}auth-type": "basic"}, "traefik"),
    ):
        await api.create(kinds.INGRESSES, each)

    assert f"{NGINX}auth-type cannot be enforced" in await said(api, kinds.INGRESSES, "basic")
    assert "ingress/mutual guards the whole host" in await said(api, kinds.INGRESSES, "plain")
    assert "a canary with no main Ingress" in await said(api, kinds.INGRESSES, "canary")
    assert "503" not in await said(api, kinds.INGRESSES, "theirs")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"auth-type": "basic", "auth-secret": "absent"}, '"absent" of the annotation auth-secret does not exist'),
        ({"auth-type": "basic", "auth-secret": "users"}, 'has no key "auth"'),
        ({"auth-type": "basic", "auth-secret": "users", "auth-secret-type": "auth-map"}, "no supported hash for 1"),
        ({"auth-url": "http://sso.tools.svc.cluster.local:4180/auth"}, "the Service tools/sso does not exist"),
        ({"auth-url": "http://sso/auth"}, "such as sso.default.svc.cluster.local"),
        ({"auth-url": "http://127.0.0.1:4180/auth"}, "other than loopback"),
        ({"cors-max-age": "1h"}, "cors-max-age is invalid"),
    ],
)
async def test_a_broken_annotation_is_named(api, settings, expected):
    await api.create(kinds.SECRETS, {"metadata": {"namespace": "default", "name": "users"}, "stringData": {"a": "b"}})
    await api.create(kinds.INGRESSES, ingress("web", "a.test", {NGINX + name: text for name, text in settings.items()}))

    assert expected in await said(api, kinds.INGRESSES, "web")


@pytest.mark.parametrize(
    ("annotation", "ingress_class", "expected"),
    [
        (f"{NGINX}auth-url", "nginx", ["its paths answer 503"]),
        (f"{NGINX}server-snippet", "internal", ["every path of its hosts answers 503"]),
        (f"{NGINX}affinity", "mkube", ["the built-in controller ignores it"]),
        (f"{NGINX}canary-weight", "mkube", ["give a whole number"]),
        (f"{NGINX}rewrite-target", "mkube", []),
        ("konghq.com/plugins", "mkube", ["its paths answer 503"]),
        ("konghq.com/plugins", "kong", []),
    ],
)
def test_the_write_warns_of_it(annotation, ingress_class, expected):
    warnings = rules_for(kinds.INGRESSES).warnings(ingress("web", "a.test", {annotation: "x"}, ingress_class))

    assert len(warnings) == len(expected)
    assert all(annotation in text and text.endswith(end) for text, end in zip(warnings, expected, strict=True))


async def test_a_pod_that_is_cut_off_is_explained_while_a_policy_selects_it(api, context):
    metadata = {"namespace": "default", "name": "db", "labels": {"app": "db"}}
    spec = {"nodeName": "node", "containers": [{"name": "main", "image": "busybox"}]}
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    await api.create(kinds.PODS, {"metadata": metadata, "spec": spec})
    pod = await api.patch(kinds.PODS, Key("default", "db"), {"status": ready}, subresource="status")
    await api.create(
        kinds.SERVICES, {"metadata": metadata, "spec": {"selector": {"app": "db"}, "ports": [{"port": 1}]}}
    )
    await api.create(kinds.NETWORK_POLICIES, {"metadata": metadata, "spec": {"ingress": [{}]}})
    context.events.warning(pod, "NetworkBlocked", "nft is missing")

    async def is_explained():
        assert "nft is missing" in await said(api, kinds.PODS, "db")
        assert "nft is missing" in await said(api, kinds.SERVICES, "db")

    await eventually(is_explained)
    await api.delete(kinds.NETWORK_POLICIES, Key("default", "db"))
    assert "nft is missing" not in await said(api, kinds.PODS, "db")

"""NetworkPolicies that block what was meant to pass, each beside one that works."""

import pytest

from minikube.api import resources as kinds
from minikube.api.meta import key_of
from minikube.diagnose import report, why_object
from tests.support.workloads import job

pytestmark = pytest.mark.looptime


def labelled(app):
    return {"podSelector": {"matchLabels": {"app": app}}}


def in_system(app):
    place = {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}
    return {"namespaceSelector": place, "podSelector": {"matchLabels": {"k8s-app": app}}}


DNS = {"to": [in_system("kube-dns")], "ports": [{"port": 53, "protocol": "UDP"}]}
TO_DB = {"to": [labelled("db")], "ports": [{"port": 8080}]}


@pytest.fixture
def policy(scene):
    async def policy(app, **rules):
        """Made, or replaced."""
        manifest = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": app}}
        key = key_of({"metadata": {"namespace": "default", "name": app}})
        return await scene.api.patch(
            kinds.NETWORK_POLICIES, key, manifest | {"spec": labelled(app) | rules}, how="apply"
        )

    return policy


@pytest.fixture
async def shop(scene, policy):
    """Everything is denied, but that `web` calls `db`."""
    web, _ = await scene.pod("web"), await scene.pod("db")
    await scene.make(kinds.NETWORK_POLICIES, "deny", spec={"podSelector": {}, "policyTypes": ["Ingress", "Egress"]})
    await policy("db", ingress=[{"from": [labelled("web")], "ports": [{"port": 8080}]}])
    await policy("web", egress=[DNS, TO_DB])
    db = await scene.service("db")
    await scene.is_clear()
    return web, db


async def test_a_from_that_matches_nobody(scene, shop, policy):
    wall = await policy("db", ingress=[{"from": [labelled("wbe")]}])

    for subject in ((kinds.SERVICES, shop[1]), (kinds.NETWORK_POLICIES, wall)):
        await scene.finds(*subject, '"from" of the NetworkPolicy db matches nobody', "there is one with app=web")


async def test_a_from_whose_pods_are_in_another_namespace(scene, shop, policy):
    await scene.make(kinds.NAMESPACES, "tools")
    await scene.pod("backup", namespace="tools")
    await policy("db", ingress=[{"from": [labelled("backup")]}])
    await scene.finds(kinds.SERVICES, shop[1], "no pod with app=backup in default", "without a namespaceSelector")

    await policy("db", ingress=[{"from": [labelled("backup") | {"namespaceSelector": {}}]}])
    await scene.is_clear()


async def test_a_from_may_wait_for_a_cron_job_or_stand_beside_one_that_works(scene, shop, policy):
    await policy("db", ingress=[{"from": [labelled("web")]}, {"from": [labelled("report")]}])
    await scene.is_clear()

    await scene.make(
        kinds.CRON_JOBS, "report", spec={"schedule": "@daily", "jobTemplate": {"spec": job("report")["spec"]}}
    )
    await policy("db", ingress=[{"from": [labelled("report")]}])
    await scene.is_clear()


async def test_a_to_that_matches_nobody(scene, shop, policy):
    wall = await policy("web", egress=[{"to": [labelled("bd")]}])

    await scene.finds(kinds.NETWORK_POLICIES, wall, '"to" of the NetworkPolicy web matches nobody')


@pytest.mark.parametrize(
    "rule",
    [
        TO_DB,
        DNS | {"ports": [{"port": 53}]},
        DNS | {"to": [{"podSelector": in_system("kube-dns")["podSelector"]}]},
        {"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8"]}}]},
    ],
    ids=["no rule", "only TCP", "wrong namespace", "excepted"],
)
async def test_dns_that_is_blocked(scene, shop, policy, rule):
    endpoints = [{"addresses": ["10.244.0.10"]}]
    await scene.make(
        kinds.ENDPOINT_SLICES, "kube-dns", namespace="kube-system", addressType="IPv4", endpoints=endpoints
    )
    await policy("web", egress=[TO_DB, rule])
    await scene.finds(kinds.PODS, shop[0], "deny, web blocks its DNS", "k8s-app: kube-dns")

    await policy("web", egress=[TO_DB, {"to": [{"ipBlock": {"cidr": "10.244.0.10/32"}}]}])
    await scene.is_clear()


async def test_a_call_that_is_let_in_but_not_out(scene, shop, policy):
    await policy("web", egress=[DNS, TO_DB | {"ports": [{"port": 80}]}])

    await scene.finds(kinds.PODS, shop[0], "db admits it, but deny, web does not let it out", "the pods with app=db")


@pytest.mark.parametrize(
    "container",
    [
        {"env": [{"name": "URL", "value": "postgres://me:secret@db.default.svc:80/shop"}]},
        {"env": [{"name": "DB_HOST", "value": "db"}]},
        {"args": ["--database=db:80"]},
        {"command": ["sh", "-c", "wget http://db/ready"]},
    ],
)
async def test_a_service_that_a_pod_names_and_may_not_call(scene, shop, policy, container):
    caller = await scene.pod("api", container=container)
    await policy("api", egress=[DNS])
    said = await scene.finds(kinds.PODS, caller, "not let it call the Service default/db", "rule for port 8080")
    assert "secret" not in said

    await policy("api", egress=[DNS, TO_DB])
    await scene.is_clear()


async def test_a_word_that_only_looks_like_a_service_is_no_call(scene, shop):
    values = {"ROLE": "db", "DOCS": "https://db.example.com/", "USER_URL": "https://db:1@example.com"}
    await scene.pod("idle", container={"env": [{"name": name, "value": value} for name, value in values.items()]})

    await scene.is_clear()


async def test_an_ingress_that_a_policy_keeps_from_its_pods(scene, shop, policy):
    spec = {"ingressClassName": "nginx", "defaultBackend": {"service": {"name": "db", "port": {"number": 80}}}}
    ingress = await scene.make(
        kinds.INGRESSES, "db", spec=spec, status={"loadBalancer": {"ingress": [{"ip": "10.244.0.2"}]}}
    )
    await scene.finds(kinds.INGRESSES, ingress, "does not admit mkube's Ingress", "k8s-app: mkube-ingress")

    for peer in (in_system("mkube-ingress"), {"ipBlock": {"cidr": "10.244.0.0/24"}}):
        await policy("db", ingress=[{"from": [labelled("web"), peer]}])
        await scene.is_clear()


async def test_a_policy_that_selects_no_pod_is_only_mentioned(scene, policy):
    unused = await policy("nobody")

    await scene.is_clear()
    assert "app=nobody matches no pod" in report(await why_object(scene.api, kinds.NETWORK_POLICIES, key_of(unused)))

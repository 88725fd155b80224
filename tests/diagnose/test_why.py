"""Causes that need a cluster in a state of its own. tests/e2e/test_why.py has the apps that are broken for real."""

import asyncio

import pytest

from minikube.api import clock
from minikube.api import resources as kinds
from minikube.api.meta import controlled_by, key_of
from minikube.api.resource import Key, Resource
from minikube.diagnose import report, why, why_object
from tests.support.waiting import eventually
from tests.support.webhooks import webhook

pytestmark = pytest.mark.looptime

READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
TEMPLATE = {"spec": {"containers": [{"name": "main", "image": "busybox"}], "restartPolicy": "Never"}}


@pytest.fixture
async def make(api):
    async def make(resource, name, *, status=None, metadata=None, **fields):
        place = {"namespace": "default"} if resource.namespaced else {}
        made = await api.create(resource, {"metadata": {"name": name, **place, **(metadata or {})}, **fields})
        return await api.patch(resource, key_of(made), {"status": status}, subresource="status") if status else made

    for name, ready in (("up", "True"), ("down", "Unknown")):
        conditions = [{"type": "Ready", "status": ready, "message": "Kubelet stopped posting node status."}]
        await make(kinds.NODES, name, status={"conditions": conditions})
    return make


def pod(make, name, status=None, metadata=None, **spec):
    metadata = {"labels": {"app": "web"}, **(metadata or {})}
    return make(kinds.PODS, name, status=status, metadata=metadata, spec={**TEMPLATE["spec"], **spec})


def crashed(message=""):
    state = {"terminated": {"exitCode": 2, "message": message}}
    main = {"name": "main", "image": "busybox", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    return {"phase": "Failed", "containerStatuses": [main]}


async def said(api, resource=None, name=None):
    if resource is None:
        return report(await why(api, "default"))
    return report(await why_object(api, resource, Key("default" if resource.namespaced else "", name)))


async def test_a_node_that_is_down_is_reported_once_for_all_its_pods(api, make):
    for name in ("a", "b"):
        await pod(make, name, nodeName="down")

    assert report(await why(api)).splitlines() == [
        "node/down is NotReady",
        "  Cause: the node down is down: Kubelet stopped posting node status.",
        "  Also:  pod/a, pod/b",
        "  Fix:   if it is stopped, `mkube node start down`; if it is cut off, `mkube node heal down`",
    ]


async def test_a_starting_pod_is_unhealthy_only_after_a_grace_period(api, make):
    await pod(make, "slow", nodeName="up")

    assert await said(api) == ""
    assert "still starting" in await said(api, kinds.PODS, "slow")
    await asyncio.sleep(11)
    assert "still starting" in await said(api)


async def test_different_programs_that_end_alike_are_not_taken_for_one(api, make):
    for name in ("a", "b"):
        await pod(make, name, crashed(), nodeName="up", containers=[{"name": "main", "image": name}])

    assert [finding.chain[0].name for finding in await why(api, "default")] == ["pod/a", "pod/b"]


async def test_a_pods_output_cannot_send_control_codes(api, make):
    await pod(make, "noisy", crashed("\x1b[2Jgone\x07"), nodeName="up")

    assert "│ gone\n" in await said(api)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"nodeName": "upp"}, 'its node "upp" does not exist'),
        ({"schedulerName": "mine"}, 'the scheduler "mine" has not placed it'),
        ({"schedulingGates": [{"name": "approval"}]}, "scheduling gate approval"),
    ],
)
async def test_a_pod_that_no_scheduler_considers(api, make, spec, cause):
    await pod(make, "waiting", **spec)

    assert cause in await said(api)


async def test_the_taint_of_an_unhealthy_node_is_not_to_be_tolerated(api, make):
    verdict = "0/2 nodes are available: 2 node(s) had untolerated taint(s)."
    waiting = await pod(make, "a", {"conditions": [{"type": "PodScheduled", "status": "False", "message": verdict}]})
    about = {"kind": "Pod", "namespace": "default", "name": "a", "uid": waiting["metadata"]["uid"]}
    refusals = "up, down: node(s) had untolerated taint {node.kubernetes.io/unreachable: }"
    await make(kinds.EVENTS, "e", involvedObject=about, reason="NodesRefused", message=refusals)

    assert [finding.fix for finding in await why(api, "default")] == ["bring the node back: `mkube why node/NAME`"]


@pytest.mark.parametrize(
    ("rules", "is_shut"),
    [
        ([], True),
        ([{"ports": [{"port": 80}]}], True),
        ([{"ports": [{"port": 8080, "protocol": "UDP"}]}], True),
        ([{"ports": [{"port": 8000, "endPort": 9000}]}], False),
        ([{"from": [{"podSelector": {}}]}], False),
    ],
)
async def test_a_policy_is_blamed_only_if_it_admits_nobody(api, make, rules, is_shut):
    await pod(make, "web", READY, nodeName="up")
    await make(kinds.SERVICES, "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]})
    await make(kinds.NETWORK_POLICIES, "wall", spec={"podSelector": {}, "ingress": rules})

    assert [each.cause for each in await why(api, "default")] == is_shut * [
        "the NetworkPolicy wall lets nobody reach port 8080 of its pods"
    ]


async def test_a_terminating_namespace_names_what_holds_it(api, make):
    await make(kinds.NAMESPACES, "old")
    await make(kinds.SECRETS, "key", metadata={"namespace": "old", "finalizers": ["example.com/revoke"]})
    await api.delete(kinds.NAMESPACES, Key("", "old"))
    assert "its contents are being deleted" in await said(api, kinds.NAMESPACES, "old")
    await api.delete(kinds.SECRETS, Key("old", "key"))

    lines = (await said(api, kinds.NAMESPACES, "old")).splitlines()

    assert lines[:2] == ["namespace/old is Terminating", "└ secret/key in old is Terminating"]
    assert "example.com/revoke" in lines[2]


async def test_a_deleted_claim_names_the_pod_that_keeps_it(api, make):
    claim_spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    await make(kinds.PERSISTENT_VOLUME_CLAIMS, "data", spec=claim_spec)
    await pod(make, "db", READY, nodeName="up", volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}])
    await api.delete(kinds.PERSISTENT_VOLUME_CLAIMS, Key("default", "data"))

    assert "while it is used by pod/db" in await said(api)


async def test_a_cron_job_is_judged_by_its_latest_run(api, make):
    schedule = {"schedule": "@daily", "jobTemplate": {"spec": {"template": TEMPLATE}}}
    owned = {"ownerReferences": [controlled_by(kinds.CRON_JOBS, await make(kinds.CRON_JOBS, "backup", spec=schedule))]}
    first = await make(kinds.JOBS, "monday", metadata=owned, spec={"template": TEMPLATE})
    await pod(make, "try", crashed(), {"ownerReferences": [controlled_by(kinds.JOBS, first)]}, nodeName="up")

    (finding,) = await why(api, "default")
    assert [step.name for step in finding.chain] == ["cronjob/backup", "job/monday", "pod/try"]

    await asyncio.sleep(60)
    failed = {"conditions": [{"type": "FailureTarget", "status": "True"}]}
    await api.patch(kinds.JOBS, key_of(first), {"status": failed}, subresource="status")
    await make(kinds.JOBS, "tuesday", metadata=owned, spec={"template": TEMPLATE})
    assert await said(api) == ""


async def test_a_job_is_not_blamed_for_a_failure_that_it_has_got_over(api, make):
    owned = {"ownerReferences": [controlled_by(kinds.JOBS, await make(kinds.JOBS, "sum", spec={"template": TEMPLATE}))]}
    await pod(make, "first", crashed(), owned, nodeName="up")
    await pod(make, "second", READY, owned, nodeName="up")

    assert "exit code 2" in await said(api)
    await asyncio.sleep(11)
    assert await said(api) == ""


async def test_a_job_that_ran_out_of_time_tells_what_held_its_pod(api, make):
    verdict = [{"type": "FailureTarget", "status": "True", "reason": "DeadlineExceeded"}]
    spec = {"template": TEMPLATE, "activeDeadlineSeconds": 5}
    await make(kinds.JOBS, "sum", spec=spec, status={"conditions": verdict})
    gone = {"kind": "Pod", "namespace": "default", "name": "sum-x7k2p"}
    await make(
        kinds.EVENTS, "e", involvedObject=gone, type="Warning", message="no image", lastTimestamp=clock.timestamp()
    )

    assert "│ no image" in await said(api)


async def test_an_autoscaler_without_requests(api, make):
    idle = {"type": "ScalingActive", "status": "False", "message": "missing request for cpu"}
    spec = {"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
    await make(kinds.HORIZONTAL_POD_AUTOSCALERS, "web", spec=spec, status={"desiredReplicas": 1, "conditions": [idle]})

    assert "give each container a request" in await said(api)


async def test_a_custom_resource_is_read_by_convention_whatever_its_shape(api, make):
    sites = Resource("example.com/v1", "sites", "Site")
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": anything}]
    definition = {"group": "example.com", "scope": "Namespaced", "names": {"plural": "sites", "kind": "Site"}}
    await make(kinds.CUSTOM_RESOURCE_DEFINITIONS, sites.name, spec={**definition, "versions": versions})
    await eventually(lambda: api.list(sites))
    unready = {"conditions": [{"type": "Ready", "status": "False", "reason": "NoLicence"}]}
    for name, status in (("odd", "fine"), ("odder", {"conditions": [1]}), ("shop", unready)):
        site = await api.create(sites, {"metadata": {"namespace": "default", "name": name}, "status": status})
    await pod(make, "shop-0", crashed(), {"ownerReferences": [controlled_by(sites, site)]}, nodeName="up")

    assert {finding.chain[0].name for finding in await why(api, "default")} == {"site/shop", "pod/shop-0"}
    told = await said(api, sites, "shop")
    assert "NoLicence" in told and "└ pod/shop-0" in told


async def test_a_webhook_or_an_api_service_is_followed_to_its_service(api, make):
    service = {"service": {"namespace": "default", "name": "hook"}}
    hooks = [webhook(service, name="lax.example.com", failurePolicy="Ignore"), webhook(service)]
    await make(kinds.VALIDATING_WEBHOOK_CONFIGURATIONS, "guard", webhooks=hooks)
    spec = {"group": "a.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, **service}
    down = {"type": "Available", "status": "False", "message": "x509: unknown authority"}
    await make(kinds.API_SERVICES, "v1.a.example.com", spec=spec, status={"conditions": [down]})

    assert (await said(api, kinds.VALIDATING_WEBHOOK_CONFIGURATIONS, "guard")).splitlines() == [
        'validatingwebhookconfiguration/guard refuses the writes that its webhook "a.example.com" matches',
        "  Cause: its Service default/hook does not exist",
        "  Fix:   install its server again; or remove it with `mkube delete validatingwebhookconfiguration guard`",
    ]

    await make(kinds.SERVICES, "hook", spec={"selector": {"app": "web"}, "ports": [{"port": 443}]})
    (finding,) = [each for each in await why(api) if "app=web" in each.cause]
    assert set(finding.affects) == {"validatingwebhookconfiguration/guard", "apiservice/v1.a.example.com"}

    await pod(make, "hook", READY, nodeName="up")
    assert "Cause: x509: unknown authority" in await said(api, kinds.API_SERVICES, "v1.a.example.com")


async def test_a_namespace_that_waits_for_an_api_service_says_so(api, make):
    stale = {"type": "NamespaceDeletionDiscoveryFailure", "status": "True", "message": "1 failing"}
    await make(kinds.NAMESPACES, "old", status={"conditions": [stale]})
    await api.delete(kinds.NAMESPACES, Key("", "old"))

    assert "repair or delete the APIService" in await said(api, kinds.NAMESPACES, "old")

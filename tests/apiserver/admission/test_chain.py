"""The one admission chain: what its steps are shown, in which order, and what they may do."""

import asyncio

import pytest

from minikube.api.errors import ApiError, Forbidden
from minikube.api.meta import clone, key_of
from minikube.api.resource import Key
from minikube.api.resources import CONFIG_MAPS, DEPLOYMENTS, NAMESPACES, PODS, RESOURCE_QUOTAS, SERVICE_ACCOUNTS

MERGE = {"Content-Type": "application/merge-patch+json"}
APPLY = {"Content-Type": "application/apply-patch+yaml"}
SPEC = {"containers": [{"name": "main", "image": "busybox"}]}
POD, WEB = PODS.path("default", "a"), DEPLOYMENTS.path("default", "web")
MAPS = CONFIG_MAPS.path("default")
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}
SCALE = {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "web"}, "spec": {"replicas": 3}}
BINDING = {"metadata": {"name": "a"}, "target": {"name": "node"}}


def named(name, **fields):
    return {"metadata": {"namespace": "default", "name": name}, **fields}


@pytest.fixture
async def admission(server, api):
    template = {"metadata": {"labels": {"app": "a"}}, "spec": SPEC}
    await api.create(DEPLOYMENTS, named("web", spec={"selector": {"matchLabels": {"app": "a"}}, "template": template}))
    await api.create(PODS, named("a", spec=SPEC))
    await api.create(CONFIG_MAPS, named("a"))
    await api.create(SERVICE_ACCOUNTS, named("a"))
    return server.registry.admission


@pytest.fixture
def seen(admission):
    """Each request as the validating phase saw it."""
    requests = []

    async def record(request, _store):
        requests.append(request)

    admission.validating.append(record)
    return requests


def changing(change):
    async def step(request, _store):
        if not request.is_reinvocation:
            changed = clone(request.object)
            change(changed)
            request.mutate(changed)

    return step


@pytest.mark.parametrize(
    ("method", "path", "body", "headers", "expected"),
    [
        ("POST", MAPS, CONFIG_MAP, {}, "CREATE configmaps/ b ConfigMap"),
        ("PUT", f"{MAPS}/a", named("a"), {}, "UPDATE configmaps/ a ConfigMap"),
        ("PATCH", f"{MAPS}/a", {}, MERGE, "UPDATE configmaps/ a ConfigMap"),
        ("PATCH", f"{MAPS}/b?fieldManager=me", CONFIG_MAP, APPLY, "CREATE configmaps/ b ConfigMap"),
        ("PATCH", f"{POD}/status", {}, MERGE, "UPDATE pods/status a Pod"),
        ("PUT", f"{WEB}/scale", SCALE, {}, "UPDATE deployments/scale web Scale"),
        ("PATCH", f"{WEB}/scale?fieldManager=me&force=1", SCALE, APPLY, "UPDATE deployments/scale web Scale"),
        ("POST", f"{POD}/binding", BINDING, {}, "CREATE pods/binding a Binding"),
        ("POST", "/api/v1/namespaces/default/bindings", BINDING, {}, "CREATE bindings/ a Binding"),
        ("POST", f"{POD}/eviction", {}, {}, "CREATE pods/eviction a Eviction"),
        (
            "POST",
            "/api/v1/namespaces/default/serviceaccounts/a/token",
            {},
            {},
            "CREATE serviceaccounts/token a TokenRequest",
        ),
        ("DELETE", POD, None, {}, "DELETE pods/ a Pod"),
        ("DELETE", MAPS, None, {}, "DELETE configmaps/  ConfigMap"),
        ("POST", f"{POD}/exec?command=ls", None, {}, "CONNECT pods/exec a PodExecOptions"),
        ("GET", f"{POD}/attach", None, {}, "CONNECT pods/attach a PodAttachOptions"),
        ("GET", f"{POD}/portforward?ports=80", None, {}, "CONNECT pods/portforward a PodPortForwardOptions"),
        ("GET", f"{POD}/proxy/x", None, {}, "CONNECT pods/proxy a PodProxyOptions"),
    ],
)
async def test_every_write_passes_both_phases_once_and_can_be_refused(
    admission, http, store, method, path, body, headers, expected
):
    calls, refusing = [], True

    async def step(request, _store):
        calls.append(
            f"{request.operation} {request.resource.plural}/{request.subresource} {request.name} {request.kind[1]}"
        )
        assert (request.old is None) == (request.operation in ("CREATE", "CONNECT"))
        assert "system:masters" in request.user.groups
        if refusing and len(calls) == 2:
            raise request.forbidden("no")

    admission.mutating.append(step)
    admission.validating.append(step)
    revision = store.revision

    refused = await http.request(method, path, json=body, headers=headers)
    assert (refused.status_code, store.revision, calls) == (403, revision, [expected] * 2)

    refusing = False
    allowed = await http.request(method, path, json=body, headers=headers)
    assert calls == [expected] * 4
    assert allowed.is_success or expected.startswith("CONNECT")  # The pod has no node to connect to.


async def test_a_request_carries_its_options_and_the_version_that_was_asked_for(seen, http):
    autoscaler = named(
        "a", spec={"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 2}
    )
    await http.post(
        "/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers?dryRun=All&fieldManager=me", json=autoscaler
    )
    await http.request("DELETE", POD, json={"gracePeriodSeconds": 0, "dryRun": ["All"]})

    created, deleted = seen
    common = {"apiVersion": "meta.k8s.io/v1", "dryRun": ["All"]}
    assert (created.kind[0], created.request_kind[0], created.dry_run) == ("autoscaling/v2", "autoscaling/v1", True)
    assert created.operation_options() == {"kind": "CreateOptions", "fieldManager": "me", **common}
    assert deleted.operation_options() == {"kind": "DeleteOptions", "gracePeriodSeconds": 0, **common}


async def test_a_write_in_process_has_its_components_user(seen, server):
    await server.client("test", "system:serviceaccount:kube-system:job-controller").create(CONFIG_MAPS, named("b"))
    await server.client("kubelet", "system:node:one").create(CONFIG_MAPS, named("c"))

    assert [request.user.groups for request in seen] == [
        ("system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"),
        ("system:nodes", "system:authenticated"),
    ]


async def test_a_mutated_object_is_pruned_defaulted_and_shown_to_the_plugins_again(admission, api):
    def inject(pod):
        assert pod["spec"]["serviceAccountName"] == "default" and "uid" not in pod["metadata"]
        pod["spec"]["containers"].append({"name": "sidecar", "image": "envoy", "unknown": 1})

    admission.mutating.append(changing(inject))

    pod = await api.create(PODS, {"metadata": {"namespace": "default", "generateName": "p-"}, "spec": SPEC})

    main, sidecar = pod["spec"]["containers"]
    assert sidecar == {**main, "name": "sidecar", "image": "envoy"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda obj: obj.update(data=3), "admission made an invalid object"),
        (lambda obj: obj["metadata"].update(namespace="kube-system"), "does not match the namespace"),
        (lambda obj: obj.update(data={"bad key": ""}), "is invalid"),
    ],
)
async def test_a_mutation_cannot_store_what_a_caller_could_not(admission, api, change, words):
    admission.mutating.append(changing(change))

    for write in (api.create(CONFIG_MAPS, named("b")), api.update(CONFIG_MAPS, named("a"))):
        with pytest.raises(ApiError, match=words):
            await write


async def test_a_mutated_scale_takes_effect(admission, api, http):
    admission.mutating.append(changing(lambda scale: scale["spec"].update(replicas=2)))

    await http.put(f"{WEB}/scale", json=SCALE)

    assert (await api.get(DEPLOYMENTS, Key("default", "web")))["spec"]["replicas"] == 2


async def test_mutated_connect_options_take_effect(admission, http):
    admission.mutating.append(changing(lambda options: options.update(container="other")))

    reply = await http.post(f"{POD}/exec?command=ls&stdout=1&container=main")

    assert "container other is not valid" in reply.json()["message"]


async def test_a_slow_step_holds_up_nobody_and_its_write_is_then_retried(admission, api):
    await api.create(RESOURCE_QUOTAS, named("few", spec={"hard": {"configmaps": "2"}}))
    waiting, release = asyncio.Queue(), asyncio.Event()

    async def slow(request, _store):
        if "slow" in request.object.get("data", ()):
            waiting.put_nowait(request)
            await release.wait()

    admission.validating.append(slow)
    patching = asyncio.create_task(api.patch(CONFIG_MAPS, Key("default", "a"), {"data": {"slow": "1"}}))
    creating = asyncio.create_task(api.create(CONFIG_MAPS, named("late", data={"slow": "1"})))
    await waiting.get(), await waiting.get()

    await api.patch(CONFIG_MAPS, Key("default", "a"), {"data": {"quick": "1"}})
    await api.create(CONFIG_MAPS, named("early"))
    release.set()

    assert (await patching)["data"] == {"quick": "1", "slow": "1"}
    with pytest.raises(Forbidden, match="exceeded quota"):
        await creating


async def test_nothing_is_created_in_a_namespace_that_was_deleted_during_admission(admission, api):
    brief = await api.create(NAMESPACES, {"metadata": {"name": "brief"}})

    async def delete_namespace(request, _store):
        if request.creates(CONFIG_MAPS):
            await api.delete(NAMESPACES, key_of(brief))

    admission.validating.append(delete_namespace)

    with pytest.raises(Forbidden, match="being terminated"):
        await api.create(CONFIG_MAPS, {"metadata": {"namespace": "brief", "name": "a"}})


async def test_a_trial_is_a_dry_run_to_admission_and_reads_no_other_collection(seen, http, store, monkeypatch):
    read, list_ = set(), store.list
    monkeypatch.setattr(store, "list", lambda collection, *more: read.add(collection) or list_(collection, *more))

    await http.post("/apply", json=CONFIG_MAP)

    assert [request.dry_run for request in seen] == [True, False]
    assert read <= {CONFIG_MAPS.name}


async def test_a_trial_counts_against_real_quotas_and_its_own(admission, api, http, store):
    await api.create(RESOURCE_QUOTAS, named("few", spec={"hard": {"configmaps": "2"}}))
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", **named("none", spec={"hard": {"secrets": "0"}})}
    items = [quota, CONFIG_MAP, CONFIG_MAP | named("c"), CONFIG_MAP | {"kind": "Secret"}]
    revision = store.revision

    reply = await http.post("/apply", json={"apiVersion": "v1", "kind": "List", "items": items})

    assert [line[:8] for line in reply.json()["message"].splitlines()] == ["object 3", "object 4", "nothing "]
    assert store.revision == revision
    await api.create(CONFIG_MAPS, named("b"))

"""The audit record, the roles that are made from usage, and the audit log."""

import json

import pytest

from minikube.api.errors import Forbidden, MkubeError
from minikube.api.resource import Key
from minikube.api.resources import CONFIG_MAPS, NAMESPACES, VALIDATING_WEBHOOK_CONFIGURATIONS
from minikube.apiserver.audit import log, policy, record
from minikube.apiserver.auth import usage
from minikube.apiserver.server import ApiServer, Settings
from minikube.client.audit import Page
from tests.support.audit import POLICY, REQUESTS
from tests.support.waiting import eventually
from tests.support.webhooks import deny

DEFAULT = "/api/v1/namespaces/default"
HEAD = "apiVersion: audit.k8s.io/v1\nkind: Policy\n"


async def read(http, **query):
    return Page.from_json((await http.get("/audit", params=query)).json())


async def test_the_record_says_who_did_what_and_holds_no_secret(http, sockets):
    await http.post(f"{DEFAULT}/secrets", json={"metadata": {"name": "s"}, "stringData": {"key": "hunter2"}})
    await http.post(f"{DEFAULT}/secrets", json={"metadata": {"name": "t", "labels": {"a": "hunter2 "}}})
    await http.post(f"{DEFAULT}/pods/p/exec?command=hunter2&stdout=1", headers={"Impersonate-User": "jo"})
    await sockets.over_tls().get(f"{DEFAULT}/pods", headers={"Authorization": "Bearer hunter2"})
    await sockets.over_tls("eve").get(f"{DEFAULT}/pods", headers={"Impersonate-User": "jo"})

    entries = [entry for entry in (await read(http)).entries if entry.user != "system:apiserver"]

    assert [(e.user, e.impersonator, e.verb, e.resource, e.name, e.code, bool(e.denial)) for e in entries] == [
        ("kubernetes-admin", "", "create", "secrets", "s", 201, False),
        ("kubernetes-admin", "", "create", "secrets", "t", 422, False),
        ("jo", "kubernetes-admin", "create", "pods", "p", 403, True),
        ("", "", "list", "pods", "", 401, True),
        ("eve", "", "list", "pods", "", 403, True),
    ]
    assert "hunter2" not in repr(entries)
    assert (await read(http, denied=True, user="jo")).entries == [entries[2]]
    assert (await read(http, after=entries[3].number)).entries == [entries[4]]


async def test_only_an_administrator_reads_it(sockets):
    for path in ("/audit", "/audit/", "/audit/roles?user=eve"):
        assert (await sockets.over_tls("eve").get(path)).status_code == 403


async def test_components_and_the_objects_of_apply_are_recorded(server, api, http):
    controller = server.client("test", "system:serviceaccount:kube-system:c")
    await api.create(NAMESPACES, {"metadata": {"name": "going"}})
    await api.delete(NAMESPACES, Key("", "going"))
    with pytest.raises(Forbidden):
        await controller.create(CONFIG_MAPS, {"metadata": {"namespace": "going", "name": "a"}})
    for namespace in ("default", "going"):
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": "b"}}
        await http.post("/apply", json=manifest)

    entries = [entry for entry in (await read(http)).entries if entry.resource == "configmaps"]

    assert [(e.user, e.namespace, e.name, e.code) for e in entries] == [
        ("system:serviceaccount:kube-system:c", "going", "a", 403),
        ("kubernetes-admin", "default", "b", 201),
        ("kubernetes-admin", "going", "b", 403),
    ]
    assert (await read(http, denied=True)).entries == [entries[0], entries[2]]


@pytest.fixture
def small_record(monkeypatch):
    monkeypatch.setattr(record, "REQUESTS_KEPT", 5)


async def test_traffic_pushes_out_neither_denials_nor_usage(small_record, http, sockets):
    await sockets.over_tls("eve").get(f"{DEFAULT}/pods")
    await sockets.over_tls("op", "system:masters").get(f"{DEFAULT}/pods")
    for _ in range(10):
        await http.get(f"{DEFAULT}/services")

    page, denied = await read(http, user="op"), await read(http, denied=True)
    role, _ = (await http.get("/audit/roles?user=op")).json()["items"]

    assert (page.entries, page.has_gap, len(denied.entries), denied.has_gap) == ([], True, 1, False)
    assert role["rules"] == [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]


async def test_usage_past_its_limit_gives_no_role(http, sockets, monkeypatch):
    monkeypatch.setattr(usage, "MAX_PER_USER", 1)
    for resource in ("pods", "services"):
        await sockets.over_tls("op", "system:masters").get(f"{DEFAULT}/{resource}")

    assert 'not all that "op" did is known' in (await http.get("/audit/roles?user=op")).json()["message"]


async def test_the_roles_cover_the_same_work_and_no_more(http, sockets):
    async def work(client, name):
        rule = {"verbs": ["get"], "apiGroups": [""], "resources": ["endpoints"]}
        lease = {"metadata": {"name": name}}
        replies = [
            await client.get("/apis"),
            await client.get("/metrics"),
            await client.get("/api/v1/nodes"),
            await client.put(f"/apis/coordination.k8s.io/v1/namespaces/default/leases/{name}", json=lease),
            await client.post("/apply", json={"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}),
            await client.post(
                "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles", json=lease | {"rules": [rule]}
            ),
            await client.get("/version", headers={"Impersonate-User": "jo"}),
        ]
        return [reply.is_success for reply in replies]

    assert all(await work(sockets.over_tls("op", "system:masters"), "first"))
    operator = sockets.over_tls("op")
    assert await work(operator, "second") == [True, *[False] * 6]

    items = (await http.get("/audit/roles?user=op")).json()["items"]
    (await http.post("/apply", json={"kind": "List", "apiVersion": "v1", "items": items})).raise_for_status()

    assert all(await work(operator, "third"))
    assert [item["kind"] for item in items] == ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]
    for path in (f"{DEFAULT}/configmaps", "/api/v1/namespaces/kube-system/configmaps/a", "/api/v1/nodes/a"):
        assert (await operator.get(path)).status_code == 403
    assert (await operator.get("/version", headers={"Impersonate-User": "root"})).status_code == 403


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "it must hold one object, of the kind Policy"),
        (HEAD, "rules: Field required"),
        (HEAD + "rules: [{level: All}]", "rules[0].level: Input should be 'None', 'Metadata'"),
        (HEAD + "rules: [{level: None, user: [a]}]", "rules[0].user: unknown field"),
        (HEAD + "rules: [{level: None, nonResourceURLs: [a]}]", "must begin with a '/' character"),
        (HEAD + "rules: [{level: None, nonResourceURLs: [/a], namespaces: [b]}]", "cannot apply to both"),
        (HEAD + "rules: [{level: None, resources: [{resourceNames: [a]}]}]", "requires at least one resource"),
        (HEAD + "rules: [", "line"),
    ],
)
def test_a_bad_policy_is_explained(tmp_path, text, fault):
    (path := tmp_path / "policy.yaml").write_text(text)

    with pytest.raises(MkubeError) as error:
        policy.load(path)

    assert fault in str(error.value)


class TestLog:
    @pytest.fixture
    async def server(self, store, tmp_path):
        (tmp_path / "policy.yaml").write_text(POLICY)
        server = ApiServer(store, Settings(audit_log=(tmp_path / "policy.yaml", tmp_path / "audit.log")))
        await server.bootstrap()
        return server

    @pytest.fixture
    def events(self, tmp_path):
        return lambda: [json.loads(line) for line in (tmp_path / "audit.log").read_text().splitlines()]

    async def test_each_request_is_logged_as_its_rule_says(self, http, sockets, events):
        for name, (method, url, body, headers) in REQUESTS.items():
            await http.request(method, url, json=body, headers={"Audit-ID": name, **headers})
        reply = await sockets.over_tls("q", "quiet").get("/version")
        await eventually(lambda: events()[-1]["auditID"] == reply.headers["Audit-ID"])

        last = {event["auditID"]: event for event in events()}
        assert {name: last[name]["level"] for name in REQUESTS if name in last} == {
            **dict.fromkeys(("secret", "forbidden"), "Metadata"),
            **dict.fromkeys(("pod", "status", "group", "version"), "Request"),
            **dict.fromkeys(("account", "create", "patch", "list", "watch", "missing", "delete"), "RequestResponse"),
        }
        stages = {name: [event["stage"] for event in events() if event["auditID"] == name] for name in last}
        assert stages["watch"] == ["RequestReceived", "ResponseStarted", "ResponseComplete"]
        assert stages[reply.headers["Audit-ID"]] == ["ResponseComplete"]
        assert "hunter2" not in repr(last)
        assert last["patch"]["requestObject"] == {"data": {"a": "b"}}
        assert "managedFields" in last["patch"]["responseObject"]["metadata"]
        assert "managedFields" not in last["list"]["responseObject"]["items"][0]["metadata"]
        assert last["missing"]["responseStatus"]["reason"] == "NotFound"
        assert last["forbidden"]["user"]["username"] == "kubernetes-admin"
        assert last["forbidden"]["impersonatedUser"]["username"] == "nobody"
        assert last["forbidden"]["annotations"]["authorization.k8s.io/decision"] == "forbid"
        assert "RBAC: allowed by ClusterRoleBinding" in last["version"]["annotations"]["authorization.k8s.io/reason"]
        assert "hostPID=true" in last["pod"]["annotations"]["pod-security.kubernetes.io/audit-violations"]

    async def test_a_secret_in_apply_gets_the_level_of_secrets(self, http, events):
        await http.post("/apply", json={"apiVersion": "v1", "kind": "Secret", **REQUESTS["secret"][2]})

        assert (events()[-1]["objectRef"]["name"], events()[-1]["level"]) == ("s", "Metadata")
        assert "hunter2" not in repr(events())

    async def test_a_webhooks_refusal_is_recorded_without_its_words_on_a_secret(
        self, api, http, webhook_server, events
    ):
        refusal = deny("hunter2 is too short") | {"auditAnnotations": {"check": "length"}}
        webhook = {
            "name": "no.example.com",
            "clientConfig": webhook_server.admission(lambda _: refusal),
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        await api.create(VALIDATING_WEBHOOK_CONFIGURATIONS, {"metadata": {"name": "no"}, "webhooks": [webhook]})

        await http.post(f"{DEFAULT}/secrets", json=REQUESTS["secret"][2])

        (entry,) = (await read(http, denied=True)).entries
        assert entry.denial == 'admission webhook "no.example.com" denied the request'
        assert events()[-1]["annotations"]["no.example.com/check"] == "length"

    async def test_the_file_is_private_rotated_and_bounded(self, http, tmp_path, monkeypatch):
        monkeypatch.setattr(log, "FILE_BYTES", 2000)
        for _ in range(20):
            await http.get("/version")

        files = sorted(tmp_path.glob("audit.log*"))
        assert [file.name for file in files] == ["audit.log", "audit.log.1", "audit.log.2", "audit.log.3"]
        assert all(file.stat().st_size <= 2000 and file.stat().st_mode & 0o077 == 0 for file in files)

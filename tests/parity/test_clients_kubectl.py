"""kubectl's verbs, each of which leans on another corner of the API."""

import json
import re

import pytest

from tests.support.clusters import run
from tests.support.programs import running
from tests.support.waiting import until

SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"colour": "red"}}


@pytest.mark.parametrize(
    ("words", "path", "value"),
    [
        ("configmap a --from-literal=k=v", ".data.k", "v"),
        ("secret generic a --from-literal=k=v", ".data.k", "dg=="),
        ("serviceaccount a", ".metadata.name", "a"),
        ("deployment a --image=busybox --replicas=0", ".spec.replicas", "0"),
        ("job a --image=busybox --dry-run=server", ".spec.backoffLimit", "6"),
        ("cronjob a --image=busybox --schedule=@yearly", ".spec.concurrencyPolicy", "Allow"),
        ("service clusterip a --tcp=80:http", ".spec.ports[0].targetPort", "http"),
        ("ingress a --rule=a.test/*=a:80", ".spec.rules[0].http.paths[0].pathType", "Prefix"),
        ("role a --verb=get --resource=deployments", ".rules[0].apiGroups[0]", "apps"),
        ("rolebinding a --role=a --user=jo", ".subjects[0].kind", "User"),
        ("quota a --dry-run=server --hard=cpu=0.5", ".spec.hard.cpu", "500m"),
        ("pdb a --selector=app=a --min-available=50%", ".spec.minAvailable", "50%"),
        ("priorityclass a --value=-5 --dry-run=server", ".value", "-5"),
    ],
    ids=lambda given: given.split()[0],
)
def test_create_makes_each_kind_from_flags(module_kubectl, words, path, value):
    assert module_kubectl("create", *words.split(), f"--output=jsonpath={{{path}}}") == value


@pytest.mark.parametrize("side", ["--server-side=false", "--server-side"])
def test_diff_shows_what_apply_would_change_and_changes_nothing(kubectl, side):
    kubectl("apply", side, "-f", "-", input=json.dumps(SETTINGS))

    same = kubectl("diff", side, "-f", "-", input=json.dumps(SETTINGS), check=False)
    other = kubectl("diff", side, "-f", "-", input=json.dumps(SETTINGS | {"data": {"colour": "blue"}}), check=False)

    assert (same.returncode, same.stdout) == (0, "")
    assert other.returncode == 1
    assert "-  colour: red\n+  colour: blue\n" in other.stdout
    assert kubectl.get("configmap/settings")["data"] == {"colour": "red"}


def test_get_follows_an_edit_a_replacement_and_a_deletion(kubectl):
    kubectl.apply(SETTINGS)
    with running(*kubectl.command, "get", "configmap/settings", "--watch", "--output-watch-events") as watch:
        watch.expect(r"EVENT +NAME +DATA +AGE\nADDED +settings +1 ")
        kubectl("edit", "configmap/settings", env={"KUBE_EDITOR": r"sed -i 's/^data:/&\n  size: big/'"})
        watch.expect("MODIFIED +settings +2 ")
        kubectl("replace", "-f", "-", input=json.dumps(SETTINGS | {"data": {}}))
        watch.expect("MODIFIED +settings +0 ")
        kubectl("delete", "configmap/settings")
        watch.expect("DELETED +settings")


def test_wait_returns_once_a_pod_is_ready_and_wide_shows_where_it_is(kubectl):
    kubectl("run", "idle", "--image=busybox", "--image-pull-policy=IfNotPresent", "--", "sleep", "600")

    kubectl("wait", "pod/idle", "--for=condition=Ready", "--timeout=60s")

    pod = kubectl.get("pod/idle")
    titles, row = (re.split("  +", line) for line in kubectl("get", "pod/idle", "-o", "wide").splitlines())
    shown = dict(zip(titles, row, strict=True))
    assert (shown["READY"], shown["IP"], shown["NODE"]) == ("1/1", pod["status"]["podIP"], pod["spec"]["nodeName"])
    kubectl("delete", "pod/idle", "--now", "--wait=false")


def test_the_items_of_a_list_are_checked_against_openapi_v2(module_kubectl):
    def check(item):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": [item]})
        return module_kubectl("create", "--dry-run=client", "-f", "-", input=listed, check=False).stderr

    assert check(SETTINGS) == ""
    assert 'unknown field "date" in io.k8s.api.core.v1.ConfigMap' in check(SETTINGS | {"date": {}})


def test_proxy_serves_the_api_to_curl(kubectl, tmp_path):
    kubectl.apply(SETTINGS)
    url = f"http://localhost/api/v1/namespaces/{kubectl.namespace}/configmaps/settings"

    with running(*kubectl.command, "proxy", f"--unix-socket={tmp_path / 'proxy'}"):
        reply = until(lambda: run("curl", "-sSf", "--unix-socket", tmp_path / "proxy", url))

    assert json.loads(reply)["data"] == SETTINGS["data"]

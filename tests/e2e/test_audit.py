"""`mkube audit` and `--audit-policy-file`, on a real cluster."""

import json
import os
import subprocess

from tests.support.audit import POLICY
from tests.support.waiting import until

ACCOUNT = "system:serviceaccount:default:operator"


def test_a_role_made_from_the_record_runs_the_same_workload(new_cluster, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(POLICY)
    cluster = new_cluster("--control-plane-only", "--audit-policy-file", policy)
    kubectl = cluster.kubectl

    def workload(name):
        kubectl("--as", ACCOUNT, "create", "deployment", name, "--image", "nginx")
        kubectl("--as", ACCOUNT, "scale", "deployment", name, "--replicas", "2")
        kubectl("--as", ACCOUNT, "get", "nodes")
        kubectl("--as", ACCOUNT, "delete", "deployment", name)

    kubectl("create", "clusterrolebinding", "all", "--clusterrole", "cluster-admin", "--user", ACCOUNT)
    workload("first")
    kubectl("delete", "clusterrolebinding", "all")
    cluster.mkube("apply", "-f", "-", input=cluster.mkube("audit", "--user", "operator", "--as-role"))
    workload("second")

    assert "Forbidden" in kubectl("--as", ACCOUNT, "get", "secrets", check=False).stderr
    _, denied = cluster.mkube("audit", "--denied", "--user", ACCOUNT).splitlines()
    assert denied.split()[1:8] == ["mkube-admin", "as", ACCOUNT, "list", "default", "secrets", "403"]
    assert "Forbidden" in cluster.mkube("audit", "--as", ACCOUNT, check=False).stderr
    events = map(json.loads, (cluster.folder / "audit.log").read_text().splitlines())
    assert "system:serviceaccount:kube-system:deployment-controller" in {e["user"]["username"] for e in events}

    followed = tmp_path / "followed"
    with followed.open("w") as output:
        command = [*cluster.launcher, "audit", "-f", "--denied"]
        follower = subprocess.Popen(command, env=os.environ | cluster.env, stdout=output)
    try:
        until(lambda: "secrets" in followed.read_text())
        cluster.curl("/forged%0Aline%1B", "-H", "Impersonate-User: eve")
        until(lambda: "/forged\\nline\\x1b" in followed.read_text())
        assert len(followed.read_text().splitlines()) == 4
    finally:
        follower.terminate()
        follower.wait()


def test_a_bad_policy_starts_nothing(new_cluster, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(POLICY.replace("userGroups", "groups"))
    cluster = new_cluster(up=False)

    refused = cluster.mkube("up", "--audit-policy-file", policy, check=False)

    assert f"cannot use the audit policy {policy}: rules[2].groups: unknown field" in refused.stderr
    assert not cluster.folder.exists()

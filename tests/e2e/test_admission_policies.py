"""Admission policies in a cluster that stops and starts."""

from tests.support.policies import binding, policy, rule


def test_a_policy_that_denies_everything_lets_the_cluster_restart_and_can_be_deleted(new_module_cluster):
    own = new_module_cluster()
    own.kubectl.apply(policy("all", "false", rules=[rule("*/*", group="*")]), binding("all"))

    own.mkube("down")
    own.mkube("up")

    assert "failed expression: false" in own.kubectl("create", "configmap", "a", check=False).stderr
    own.kubectl("delete", "validatingadmissionpolicy", "all")
    own.kubectl("create", "configmap", "a")

"""The example operator, run by kopf."""

import sys

from tests.support.clusters import EXAMPLES
from tests.support.programs import running
from tests.support.waiting import until

OPERATOR = EXAMPLES / "operator"


def test_the_operator_reconciles_its_websites(kubectl, namespace):
    def page():
        return kubectl("get", "--raw", f"/api/v1/namespaces/{namespace}/services/hello:80/proxy/")

    kubectl("apply", "-f", OPERATOR / "crd.yaml")
    until(lambda: kubectl("apply", "-f", OPERATOR / "website.yaml"))
    kopf = (sys.executable, "-m", "kopf", "run", "--standalone", f"--namespace={namespace}", OPERATOR / "websites.py")

    with running(*kopf, env={"KUBECONFIG": str(kubectl.kubeconfig)}) as operator:
        operator.expect("Creation is processed: 1 succeeded")
        kubectl("wait", "website/hello", "--for=jsonpath={.status.readyReplicas}=1", "--timeout=60s")
        assert kubectl("get", "site", "--no-headers").split() == ["hello", f"http://hello.{namespace}", "1"]
        until(lambda: page() == "Hello from an operator\n")

        kubectl("patch", "website/hello", "--type=merge", "-p", '{"spec": {"text": "Changed"}}')
        operator.expect("Updating is processed: 1 succeeded")
        until(lambda: page() == "Changed\n")

        kubectl("delete", "-f", OPERATOR / "crd.yaml")
        until(lambda: kubectl("get", "deployments,services", "-o", "name") == "")
    assert "[WARNING" not in operator.output

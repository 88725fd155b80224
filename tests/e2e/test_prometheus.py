"""Prometheus as a pod, with the scrape jobs that its charts and examples use."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support.clusters import program
from tests.support.pods import Pods, container, mount, pod, thing
from tests.support.waiting import until

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def job(name, role, *relabelling, path="/metrics"):
    """Every certificate is verified."""
    return {
        "job_name": name,
        "scheme": "https",
        "metrics_path": path,
        "tls_config": {"ca_file": f"{ACCOUNT}/ca.crt"},
        "authorization": {"credentials_file": f"{ACCOUNT}/token"},
        "kubernetes_sd_configs": [{"role": role}],
        "relabel_configs": [*relabelling],
    }


def through_proxy(name, path):
    source = {"source_labels": ["__meta_kubernetes_node_name"], "target_label": "__metrics_path__"}
    server = {"target_label": "__address__", "replacement": "kubernetes.default.svc:443"}
    return job(name, "node", server, {**source, "replacement": f"/api/v1/nodes/$1/proxy{path}"})


API_ENDPOINTS = {
    "source_labels": [f"__meta_kubernetes_{name}" for name in ("namespace", "service_name", "endpoint_port_name")],
    "action": "keep",
    "regex": "default;kubernetes;https",
}
NODE_JOBS = [
    job("kubelet", "node"),
    *(job(name, "node", path=f"/metrics/{name}") for name in ("cadvisor", "probes", "resource")),
    through_proxy("kubelet-by-proxy", "/metrics"),
    through_proxy("cadvisor-by-proxy", "/metrics/cadvisor"),
]
CONFIG = {
    "global": {"scrape_interval": "4s", "scrape_timeout": "4s"},
    "scrape_configs": [job("apiserver", "endpoints", API_ENDPOINTS), *NODE_JOBS],
}


@pytest.fixture(scope="module")
def prometheus(module_kubectl):
    kubectl, name = module_kubectl, module_kubectl.namespace
    resources = "nodes,nodes/metrics,nodes/proxy,services,endpoints,pods"
    kubectl("create", "clusterrole", name, "--verb=get,list,watch", f"--resource={resources}")
    metrics = [{"op": "add", "path": "/rules/-", "value": {"nonResourceURLs": ["/metrics"], "verbs": ["get"]}}]
    kubectl("patch", "clusterrole", name, "--type=json", "-p", json.dumps(metrics))
    kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount={name}:default")
    script = "exec /prometheus --config.file=/config/prometheus.yml --storage.tsdb.path=/tmp/data"
    probe = {"httpGet": {"path": "/-/ready", "port": 9090}}
    server = container(script, image="host", volumeMounts=[mount("prometheus"), mount("config")], readinessProbe=probe)
    volumes = [
        {"name": "prometheus", "hostPath": {"path": str(Path(program("prometheus")).resolve())}},
        {"name": "config", "configMap": {"name": "config"}},
    ]
    config = thing("ConfigMap", "config", data={"prometheus.yml": json.dumps(CONFIG)})
    kubectl.apply(config, pod("prometheus", server, volumes=volumes))
    Pods(kubectl).ready("prometheus")
    base = f"/api/v1/namespaces/{name}/pods/prometheus:9090/proxy/api/v1"
    yield lambda path: json.loads(kubectl("get", "--raw", f"{base}/{path}"))["data"]
    kubectl("delete", "clusterrole,clusterrolebinding", name)


def test_every_target_is_up(prometheus):
    def all_up():
        targets = prometheus("targets")["activeTargets"]
        assert len(targets) == 1 + 3 * len(NODE_JOBS)
        assert [(each["scrapeUrl"], each["lastError"]) for each in targets if each["health"] != "up"] == []

    until(all_up)


@pytest.mark.parametrize(
    "query",
    [
        'rate(container_cpu_usage_seconds_total{job="cadvisor", image!="", pod="prometheus"}[1m])',
        'container_memory_working_set_bytes{job="cadvisor-by-proxy", container!="", pod="prometheus"}',
        'rate(container_network_receive_bytes_total{job="cadvisor", pod="prometheus"}[1m])',
        'histogram_quantile(0.99, sum by (le) (rate(apiserver_request_sli_duration_seconds_bucket{verb="LIST"}[1m])))',
        "sum(rate(workqueue_adds_total[1m])) + sum(kubelet_running_pods)",
    ],
)
def test_a_dashboards_query_has_an_answer(prometheus, module_kubectl, query):
    def answered():
        module_kubectl("get", "pods")
        assert float(prometheus(f"query?query={quote(query)}")["result"][0]["value"][1]) > 0

    until(answered)

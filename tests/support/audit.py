"""An audit policy that uses every field, and requests to try it on. Kubernetes can be given the same."""

POLICY = """
apiVersion: audit.k8s.io/v1
kind: Policy
omitManagedFields: true
rules:
- {level: None, users: [nobody]}
- {level: None, nonResourceURLs: ["/healthz*"]}
- {level: Metadata, userGroups: [quiet], omitStages: [RequestReceived]}
- {level: Metadata, resources: [{group: "", resources: [secrets]}]}
- level: RequestResponse
  omitManagedFields: false
  resources: [{resources: [configmaps], resourceNames: [whole]}]
- {level: Request, verbs: [create], namespaces: [audited], resources: [{resources: ["pods/*"]}]}
- {level: Request, resources: [{resources: ["*/status"]}, {group: apps}]}
- {level: RequestResponse, namespaces: [audited]}
- {level: Request, nonResourceURLs: ["/version"]}
"""
CORE = "/api/v1/namespaces/audited"
PATCH = {"Content-Type": "application/merge-patch+json"}
POD = {"metadata": {"name": "p"}, "spec": {"hostPID": True, "containers": [{"name": "c", "image": "busybox"}]}}
NAMESPACE = {"metadata": {"name": "audited", "labels": {"pod-security.kubernetes.io/audit": "baseline"}}}

# By the Audit-ID that each is sent with: the method, the URL, the body and the headers.
REQUESTS = {
    "unmatched": ("POST", "/api/v1/namespaces", NAMESPACE, {}),
    "account": ("POST", f"{CORE}/serviceaccounts", {"metadata": {"name": "default"}}, {}),
    "secret": ("POST", f"{CORE}/secrets", {"metadata": {"name": "s"}, "stringData": {"key": "hunter2"}}, {}),
    "create": ("POST", f"{CORE}/configmaps", {"metadata": {"name": "whole"}, "data": {"a": "a"}}, {}),
    "patch": ("PATCH", f"{CORE}/configmaps/whole", {"data": {"a": "b"}}, PATCH),
    "list": ("GET", f"{CORE}/configmaps?limit=5", None, {}),
    "watch": ("GET", f"{CORE}/configmaps?watch=1&timeoutSeconds=1&fieldSelector=metadata.name%3Dx", None, {}),
    "missing": ("GET", f"{CORE}/configmaps/missing", None, {}),
    "delete": ("DELETE", f"{CORE}/configmaps/whole", None, {}),
    "pod": ("POST", f"{CORE}/pods", POD, {}),
    "status": ("GET", f"{CORE}/pods/p/status", None, {}),
    "group": ("GET", "/apis/apps/v1/deployments", None, {}),
    "forbidden": ("GET", f"{CORE}/secrets/s", None, {"Impersonate-User": "nobody"}),
    "version": ("GET", "/version", None, {"Impersonate-User": "jo"}),
    "health": ("GET", "/healthz/ping", None, {}),
}

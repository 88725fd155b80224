"""Where each kind keeps its pod."""

from minikube.api.validation.field import Field
from minikube.apiserver.admission.request import Request

WORKLOADS = ("replicationcontrollers", "deployments.apps", "replicasets.apps", "daemonsets.apps", "statefulsets.apps")
POD_PATHS = {
    "pods": (),
    "podtemplates": ("template",),
    **dict.fromkeys((*WORKLOADS, "jobs.batch"), ("spec", "template")),
    "cronjobs.batch": ("spec", "jobTemplate", "spec", "template"),
}


def pod_in(request: Request) -> Field | None:
    """The pod, or the template of one, that is being written."""
    if request.resource.name not in POD_PATHS:
        return None
    pod = Field(request.object)
    for step in POD_PATHS[request.resource.name]:
        pod = pod[step]
    return pod or None

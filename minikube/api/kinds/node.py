"""RuntimeClass."""

from minikube.api import names, resources
from minikube.api.kinds import compute, metadata
from minikube.api.kinds.columns import AGE, NAME, Column, at
from minikube.api.kinds.field import Field
from minikube.api.kinds.pod.spec import check_tolerations
from minikube.api.kinds.rules import Rules, stored_only


def check(runtime: Field) -> None:
    runtime["handler"].or_blank().follows(names.dns_label)
    compute.check_amounts(runtime["overhead"]["podFixed"].called("limits"), compute.container_resource_name)
    metadata.check_labels(runtime["scheduling"]["nodeSelector"])
    check_tolerations(runtime["scheduling"]["tolerations"])


RULES = (
    Rules(
        resources.RUNTIME_CLASSES,
        bare_finalizers=True,
        check=check,
        check_update=lambda runtime, old: runtime.unchanged(old, "handler"),
        warn=lambda _: [stored_only("handler", "every pod runs on mkube's own runtime")],
        columns=(NAME, Column("Handler", at("handler")), AGE),
    ),
)

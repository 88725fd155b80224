"""At each start, a standard role or binding regains what it lacks, and keeps what was added to it."""

from minikube.api.meta import annotations_of
from minikube.api.resource import Json, Object
from minikube.apiserver.auth.escalation import covers

AUTOUPDATE = "rbac.authorization.kubernetes.io/autoupdate"


def reconciled(stored: Object, standard: Object) -> Object:
    if annotations_of(stored).get(AUTOUPDATE) == "false":
        return stored
    marks = {name: standard["metadata"][name] | stored["metadata"].get(name, {}) for name in ("labels", "annotations")}
    result: Json = {**stored, "metadata": stored["metadata"] | marks}
    if "roleRef" in standard:
        if stored["roleRef"] != standard["roleRef"]:  # Its subjects were meant for another role.
            result["roleRef"] = standard["roleRef"]
            result.pop("subjects", None)
        return _with_all(result, standard, "subjects")
    if aggregation := standard.get("aggregationRule"):  # The rules are then the aggregation controller's.
        selecting = _with_all(stored.get("aggregationRule", {}), aggregation, "clusterRoleSelectors")
        return {**result, "aggregationRule": selecting}
    result.pop("aggregationRule", None)
    held = stored.get("rules") or []
    lacking = [rule for rule in standard["rules"] if not covers(held, rule)]
    return {**result, "rules": held + lacking} if lacking else result


def _with_all(obj: Object, standard: Object, field: str) -> Object:
    present = obj.get(field) or []
    lacking = [each for each in standard.get(field, ()) if each not in present]
    return {**obj, field: present + lacking} if lacking else obj

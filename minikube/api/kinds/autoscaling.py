"""HorizontalPodAutoscaler. Both versions are stored, and so checked, in the form of autoscaling/v2."""

from dataclasses import replace

from minikube.api import names, quantity, resources
from minikube.api.kinds.columns import AGE, NAME, NONE, Column, at, count
from minikube.api.kinds.compute import container_resource_name
from minikube.api.kinds.formats import check_counts
from minikube.api.kinds.rules import Rules, fill, status
from minikube.api.meta import clone
from minikube.api.resource import Json, Object
from minikube.api.validation.field import Field

SOURCES = {
    "ContainerResource": "containerResource",
    "External": "external",
    "Object": "object",
    "Pods": "pods",
    "Resource": "resource",
}
RESOURCE_SOURCES = ("resource", "containerResource")
CPU = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}}}
DOUBLING = {"type": "Percent", "value": 100, "periodSeconds": 15}
BEHAVIOR: dict[str, Json] = {
    "scaleUp": {
        "stabilizationWindowSeconds": 0,
        "selectPolicy": "Max",
        "policies": [{"type": "Pods", "value": 4, "periodSeconds": 15}, DOUBLING],
    },
    "scaleDown": {"selectPolicy": "Max", "policies": [DOUBLING]},
}


def default(autoscaler: Json) -> None:
    spec = autoscaler.setdefault("spec", {})
    fill(spec, {"minReplicas": 1, "metrics": [clone(CPU)]})
    if "behavior" in spec:
        for direction, rules in clone(BEHAVIOR).items():
            fill(spec["behavior"].setdefault(direction, {}), rules)


def check(autoscaler: Field) -> None:
    spec = autoscaler["spec"]
    spec["minReplicas"].at_least(1)
    spec["maxReplicas"].at_least(1, "must be greater than 0")
    spec["maxReplicas"].at_least(spec.get("minReplicas"), "must be greater than or equal to `minReplicas`")
    target = spec["scaleTargetRef"]
    _check_reference(target)
    if target.get("kind") != "ReplicationController" and not target.get("apiVersion", "").rpartition("/")[0]:
        target["apiVersion"].or_blank().invalid("apiVersion must specify API group")
    for metric in spec.each("metrics"):
        _check_metric(metric)
    if spec.get("minReplicas") == 0 and not any(each.present("object", "external") for each in spec["metrics"]):
        spec["metrics"].forbidden(
            "must specify at least one Object or External metric to support scaling to zero replicas"
        )
    for rules in spec["behavior"].present("scaleUp", "scaleDown"):
        rules["stabilizationWindowSeconds"].between(0, 3600)
        rules["selectPolicy"].one_of("Disabled", "Max", "Min")
        for policy in rules["policies"].required("must specify at least one Policy"):
            policy["type"].one_of("Percent", "Pods")
            policy["value"].at_least(1, "must be greater than zero")
            policy["periodSeconds"].between(1, 1800)


def _check_reference(reference: Field) -> None:
    reference["kind"].required().follows(names.path_segment)
    reference["name"].required().follows(names.path_segment)


def _check_metric(metric: Field) -> None:
    metric["type"].required("must specify a metric source type")
    wanted = SOURCES.get(metric["type"].one_of(*SOURCES).value)
    if wanted and wanted not in metric:
        metric[wanted].missing("must populate information for the given metric source")
    sources = metric.present(*SOURCES.values())
    if len(sources) == 1:
        _check_source(sources[0])
        return
    for source in sources:
        if source.name != wanted:
            source.forbidden("must populate the given metric source only")


def _check_source(source: Field) -> None:
    target = source["target"]
    target["type"].required("must specify a metric target type")
    if target.get("type") not in ("Utilization", "Value", "AverageValue"):
        target["type"].invalid("must be either Utilization, Value, or AverageValue")
    for amount in target.present("value", "averageValue"):
        if quantity.parse(amount.value) <= 0:
            amount.invalid("must be positive")
    target["averageUtilization"].at_least(1, "must be greater than 0")
    if source.name in RESOURCE_SOURCES:
        source["name"].required("must specify a resource name")
        if source.name == "containerResource":
            source["name"].follows(container_resource_name)
            source["container"].required("must specify a container").follows(names.dns_label)
        if "averageUtilization" in target and "averageValue" in target:
            target["averageValue"].forbidden("may not set both a target raw value and a target utilization")
        elif not target.present("averageUtilization", "averageValue"):
            target["averageUtilization"].missing("must set either a target raw value or a target utilization")
        return
    source["metric"]["name"].required("must specify a metric name").follows(names.path_segment)
    if source.name == "object":
        _check_reference(source["describedObject"])
    if source.name == "pods":
        target["averageValue"].required("must specify a positive target averageValue")
    elif not target.present("value", "averageValue"):
        target["averageValue"].missing("must set either a target value or averageValue")
    elif source.name == "external" and "value" in target and "averageValue" in target:
        target["value"].forbidden("may not set both a target value for metric and a per-pod target")


def _target(metric: Object, measured: Object) -> str:
    kind = SOURCES[metric["type"]]
    source, current = metric[kind], measured.get(kind, {}).get("current", {})
    measure = next(name for name in ("averageValue", "averageUtilization", "value") if name in source["target"])
    unit = "%" if measure == "averageUtilization" else ""
    text = f"{f'{current[measure]}{unit}' if measure in current else '<unknown>'}/{source['target'][measure]}{unit}"
    if kind in RESOURCE_SOURCES:
        return f"{source['name']}: {text}"
    return f"{text} (avg)" if kind != "pods" and measure == "averageValue" else text


def _targets(autoscaler: Object) -> str:
    metrics, measured = autoscaler["spec"]["metrics"], autoscaler["status"].get("currentMetrics") or []
    shown = ", ".join(map(_target, metrics[:2], [*measured, {}, {}])) or NONE
    return f"{shown} + {len(metrics) - 2} more..." if len(metrics) > 2 else shown


AUTOSCALER = Rules(
    resources.HORIZONTAL_POD_AUTOSCALERS,
    default=default,
    initial_status={"desiredReplicas": 0},
    check=check,
    subresources=status(lambda autoscaler, _: check_counts(autoscaler["status"], "currentReplicas", "desiredReplicas")),
    columns=(
        NAME,
        Column("Reference", lambda autoscaler: "{kind}/{name}".format_map(autoscaler["spec"]["scaleTargetRef"])),
        Column("Targets", _targets),
        Column("MinPods", lambda autoscaler: str(autoscaler["spec"]["minReplicas"])),
        Column("MaxPods", at("spec.maxReplicas")),
        count("Replicas", "status.currentReplicas", "string"),
        AGE,
    ),
)

RULES = (AUTOSCALER, replace(AUTOSCALER, resource=resources.HORIZONTAL_POD_AUTOSCALERS_V1))

"""A kind whose two versions differ in shape, and a webhook that converts between them."""

GROUP = "example.com"
FIELDS = {"v1": {"size": "integer", "colour": "string"}, "v2": {"replicas": "integer", "paint": "string"}}
NAMES_AT = {"v2": {"size": "replicas", "colour": "paint"}, "v1": {"replicas": "size", "paint": "colour"}}


def definition(client_config, group=GROUP, review_version="v1"):
    def version(name):
        count, colour = FIELDS[name]
        part = {"type": "object", "properties": {field: {"type": type_} for field, type_ in FIELDS[name].items()}}
        return {
            "name": name,
            "served": True,
            "storage": name == "v1",
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": part, "status": part}}},
            "subresources": {
                "status": {},
                "scale": {"specReplicasPath": f".spec.{count}", "statusReplicasPath": f".status.{count}"},
            },
            "selectableFields": [{"jsonPath": f".spec.{colour}"}],
            "additionalPrinterColumns": [{"name": "Count", "type": "integer", "jsonPath": f".spec.{count}"}],
        }

    webhook = {"clientConfig": client_config, "conversionReviewVersions": [review_version]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"boats.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": "boats", "kind": "Boat"},
            "versions": [version("v1"), version("v2")],
            "conversion": {"strategy": "Webhook", "webhook": webhook},
        },
    }


class Converter:
    """`tamper` may change a reply. While `is_down`, every call fails."""

    def __init__(self):
        self.is_down = False
        self.tamper = lambda response: None

    def __call__(self, review):
        if self.is_down:
            return 503, b"down"
        request = review["request"]
        wanted = request["desiredAPIVersion"]
        names = NAMES_AT[wanted.rpartition("/")[2]]

        def converted(obj):
            parts = {
                part: {names[name]: value for name, value in (obj[part] or {}).items() if name in names}
                for part in ("spec", "status")
                if part in obj
            }
            return {**obj, **parts, "apiVersion": wanted}

        response = {"uid": request["uid"], "result": {"status": "Success"}}
        response["convertedObjects"] = [converted(obj) for obj in request["objects"]]
        self.tamper(response)
        return {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}

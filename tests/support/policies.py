"""Builds ValidatingAdmissionPolicies and their bindings."""

GROUP = "admissionregistration.k8s.io/v1"


def rule(*resources, operations=("*",), group="", version="*", **fields):
    listed = {"resources": list(resources), "operations": list(operations)}
    return {"apiGroups": [group], "apiVersions": [version], **listed, **fields}


def policy(name, *validations, rules=None, constraints=None, **spec):
    """A validation may be only its expression. Without `rules`, the policy is for ConfigMaps."""
    spec["matchConstraints"] = {"resourceRules": rules or [rule("configmaps")], **(constraints or {})}
    if validations:
        spec["validations"] = [{"expression": each} if isinstance(each, str) else each for each in validations]
    return {"apiVersion": GROUP, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec}


def binding(name, *actions, **spec):
    spec = {"policyName": name, "validationActions": list(actions or ["Deny"]), **spec}
    return {"apiVersion": GROUP, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": spec}


def expressions(**by_name):
    """As `variables` or `matchConditions`."""
    return [{"name": name, "expression": expression} for name, expression in by_name.items()]

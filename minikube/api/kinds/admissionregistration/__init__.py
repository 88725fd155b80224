"""The kinds of admissionregistration.k8s.io/v1."""

from minikube.api.kinds.admissionregistration import policies, webhooks
from minikube.api.kinds.admissionregistration.webhooks import check_client, check_review_versions, default_client

__all__ = ["RULES", "check_client", "check_review_versions", "default_client"]

RULES = (*webhooks.RULES, *policies.RULES)

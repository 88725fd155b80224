"""Reviews of access, which are answered and never stored."""

from minikube.api import resources
from minikube.api.kinds.rules import Rules

RULES = (
    Rules(resources.LOCAL_SUBJECT_ACCESS_REVIEWS),
    Rules(resources.SELF_SUBJECT_ACCESS_REVIEWS),
    Rules(resources.SELF_SUBJECT_RULES_REVIEWS),
    Rules(resources.SUBJECT_ACCESS_REVIEWS),
)

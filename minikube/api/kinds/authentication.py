"""Reviews of identity, which are answered and never stored."""

from minikube.api import resources
from minikube.api.kinds.rules import Rules

RULES = (Rules(resources.SELF_SUBJECT_REVIEWS), Rules(resources.TOKEN_REVIEWS))

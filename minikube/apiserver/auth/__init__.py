"""Authentication and authorization."""

from minikube.apiserver.auth.access import REVIEWS, Auth
from minikube.apiserver.auth.bootstrap_tokens import new_bootstrap_token
from minikube.apiserver.auth.identity import (
    ADMIN,
    ANONYMOUS,
    API_SERVER,
    Attributes,
    User,
    component_user,
    user_of_certificate,
)
from minikube.apiserver.auth.standard_roles import default_objects

__all__ = [
    "ADMIN",
    "ANONYMOUS",
    "API_SERVER",
    "REVIEWS",
    "Attributes",
    "Auth",
    "User",
    "component_user",
    "default_objects",
    "new_bootstrap_token",
    "user_of_certificate",
]

"""OpenAPI, from which kubectl and helm learn what to validate, how to patch and what to explain."""

from minikube.apiserver.openapi.documents import OpenApi

__all__ = ["OpenApi"]

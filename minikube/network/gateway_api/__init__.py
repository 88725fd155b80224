"""Gateway API, served by the same proxy as the Ingress."""

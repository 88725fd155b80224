"""The built-in Ingress controller."""

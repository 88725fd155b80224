"""Deployments: one ReplicaSet for each template, and replicas moved from the old to the new."""

"""Sandboxes, containers and cgroups."""

"""NetworkPolicy, enforced on each node."""

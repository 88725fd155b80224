"""What every namespace needs before its pods can call the API, and aggregated ClusterRoles."""

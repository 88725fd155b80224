"""A live, read-only web view of the cluster."""

"""Clusters for other projects' tests."""

"""Revisioned objects and watches."""

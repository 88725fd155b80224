"""Finds out why an object is unwell."""

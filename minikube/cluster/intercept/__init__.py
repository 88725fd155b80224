"""Serving a Service from a local program."""

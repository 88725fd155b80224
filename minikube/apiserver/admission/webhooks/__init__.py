"""Mutating and validating admission webhooks. This package is imported when the first one is configured."""

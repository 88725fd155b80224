"""The kinds' fields, declared once."""

"""Noticing nodes that fail, and moving pods off nodes that no longer want them."""

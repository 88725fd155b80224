"""Noticing nodes that fail, and moving pods off nodes whose taints they do not tolerate."""

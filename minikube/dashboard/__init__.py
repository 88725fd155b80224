"""The live web view."""

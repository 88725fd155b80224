"""The mkube command."""

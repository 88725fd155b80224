"""The controllers that run pods. Each is a pure plan and a thin apply."""

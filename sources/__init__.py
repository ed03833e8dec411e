"""Runs that execute elsewhere."""

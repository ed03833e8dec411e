"""Keeps the runs of each namespace up to date."""

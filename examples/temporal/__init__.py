"""A subscription workflow for Temporal."""

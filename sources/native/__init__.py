"""Stepwell's own JSON."""

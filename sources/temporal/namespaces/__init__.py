"""Connecting Stepwell to a namespace."""

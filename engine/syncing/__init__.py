"""Keeps the stored functions in step with the apps that serve them."""

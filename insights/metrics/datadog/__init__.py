"""Sends each finished minute to Datadog."""

"""Figures for other monitoring systems: pushed to Datadog, and scraped by Prometheus."""

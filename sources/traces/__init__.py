"""Spans, from OTLP and from Jaeger, and the runs that they make."""

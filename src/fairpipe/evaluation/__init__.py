"""Metrics and probes, on arrays."""

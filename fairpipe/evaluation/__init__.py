"""Metrics, intervals and selection."""

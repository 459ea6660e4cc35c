"""Metrics, confidence intervals, and verdicts on a user's bounds."""

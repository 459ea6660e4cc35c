"""Corpora: fetching, reading and resampling."""

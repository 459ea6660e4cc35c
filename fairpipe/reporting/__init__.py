"""Choices, claims, tables, figures and pages, all as queries on a data frame of records."""

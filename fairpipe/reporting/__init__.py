"""Model selection, claims, tables, figures and pages, all computed from a frame of records."""

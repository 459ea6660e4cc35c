"""The papers' 44 claims, and the verdict of the records on each. docs/reports.md has the rules."""

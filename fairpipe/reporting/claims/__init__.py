"""The papers' 44 claims, each tested against the records. docs/reports.md has the rules."""

"""`make bench`. docs/speed.md has the figures."""

"""`make check`: train some recorded runs again, and compare them with their records."""

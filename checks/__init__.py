"""`make check`: train fixed configurations afresh and compare them with committed values."""

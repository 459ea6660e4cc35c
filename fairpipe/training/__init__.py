"""The trainers, and where their work runs."""

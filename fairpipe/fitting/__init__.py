"""Training, saving and applying a classifier for a user's own table."""

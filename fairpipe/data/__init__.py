"""Labelled datasets, and their splits, folds and resamples, which are arrays of row ids."""

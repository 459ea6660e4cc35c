"""Fair classifiers for imbalanced classes that are tied to a protected group."""

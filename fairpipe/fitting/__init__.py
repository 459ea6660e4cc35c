"""Fitting, saving and applying a model. `fit.py` is the place to start."""

# These are here so that the command line can show them without importing the rest.
DEFAULT_METHOD = "auto"
PLAIN_METHOD = "vanilla"
EVERY_METHOD = "all"
CONTINUOUS_METHOD = "perturb_word"  # the default for a continuous attribute
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"

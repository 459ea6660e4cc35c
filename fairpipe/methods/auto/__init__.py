"""`auto`, the default method. Importing it must not import torch: saved models need it."""

"""Training an encoder on tokens, with Wang et al.'s perturbation or without."""

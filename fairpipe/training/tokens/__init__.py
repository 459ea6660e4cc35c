"""Fine-tuning an encoder, with or without Wang et al.'s perturbation."""

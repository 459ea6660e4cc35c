"""Choosing the device for a fit or a prediction, and saying which it is."""

from fairpipe.hardware import device_name
from fairpipe.progress import say


def announced_device(requested: str, can_use_gpu: bool) -> str:
    """A named GPU must work even where it goes unused, so that a typing error shows."""
    if requested == "auto" and not can_use_gpu:
        return "cpu"
    device = device_name(requested)
    if device != "cpu" and not can_use_gpu:
        say(f"Device: cpu, since no part of this model runs on {device}")
        return "cpu"
    say(f"Device: {device}")
    return device

"""Which device a name means. Asking for the CPU does not import torch."""

from fairpipe.errors import FairpipeError


def device_name(requested: str) -> str:
    """`cpu`, `cuda` or `cuda:N`, for one of those or `auto`."""
    if requested == "cpu":
        return requested
    import torch

    if requested == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if (torch.device(requested).index or 0) >= torch.cuda.device_count():
        raise FairpipeError(f"torch finds no GPU {requested!r} here: set the device to auto or cpu")
    return requested

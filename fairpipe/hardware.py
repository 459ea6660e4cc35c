"""Resolving a device name, and checking that it works. Asking for the CPU does not import torch."""

import re
import shutil
import warnings
from functools import cache
from multiprocessing import parent_process

from fairpipe.errors import FairpipeError, first_line
from fairpipe.progress import say

DEVICE_PATTERN = r"^(auto|cpu|mps|cuda(:(0|[1-9]\d?))?)$"


def device_name(requested: str) -> str:
    """Resolve `auto`, and refuse a GPU that does not work."""
    if not re.fullmatch(DEVICE_PATTERN, requested):
        raise FairpipeError(f"no device is named {requested!r}. Use auto, cpu, cuda, cuda:N or mps")
    if requested == "auto":
        return _automatic()
    if requested != "cpu" and (problem := _fault(requested)):
        raise FairpipeError(f"{problem}. Or set the device to auto or cpu")
    return requested


def is_out_of_memory(error: RuntimeError) -> bool:
    """Whether the error means out of memory. Only CUDA has a type for it, so check the text too."""
    phrases = ("out of memory", "can't allocate memory", "Invalid buffer size")
    is_cuda = type(error).__name__ == "OutOfMemoryError"
    return is_cuda or any(phrase in str(error) for phrase in phrases)


def release_memory() -> None:
    """Free cached GPU memory. Call after the `except` block: until then the error holds tensors."""
    import torch

    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


@cache
def _automatic() -> str:
    """A CUDA GPU that works, or else the CPU. Apple's `mps` has to be asked for by name."""
    import torch

    if not (problem := _fault("cuda")):
        return "cuda"
    has_gpu = torch.cuda.device_count() or shutil.which("nvidia-smi")
    if has_gpu and parent_process() is None:  # worker processes would only repeat the note
        say(f"fairpipe: note: using the CPU, because {problem}")
    return "cpu"


@cache
def _fault(device: str) -> str | None:
    """Why the GPU cannot be used, and what to do about it. None if it works."""
    import torch

    kind, _, index = device.partition(":")
    if kind == "mps":
        advice = "It needs a Mac with Apple silicon, and a torch built for it"
    elif torch.version.cuda is None:
        advice = "This torch is built without CUDA: install one with it"
    else:
        advice = (
            f"This torch needs a card and a driver for CUDA {torch.version.cuda.split('.')[0]}: "
            "with older ones, install a torch built for the CUDA version that nvidia-smi shows"
        )
    with warnings.catch_warnings(action="ignore"):  # the message below says the same
        count = torch.backends.mps.is_available() if kind == "mps" else torch.cuda.device_count()
        if not count:
            return f"torch finds no GPU {device!r} here. {advice}"
        if int(index or 0) >= count:
            return f"torch finds no GPU {device!r} here, only {count:d} numbered from 0"
        # torch lists a GPU even if its driver is too old, or if it has no kernels for the card.
        try:
            ones = torch.ones(8, 8, device=device)
            if (ones @ ones).sum().item() != 8**3:
                raise ArithmeticError("a matrix product came out wrong")
        except Exception as error:  # drivers fail with many types, AssertionError among them
            cause = first_line(error).partition(". ")[0]
            advice = "Free its memory" if "out of memory" in cause else advice
            return f"torch {torch.__version__} cannot compute on {device!r} ({cause}). {advice}"
    return None

"""Which device a name means, and whether it works. Asking for the CPU does not import torch."""

import re
import shutil
import warnings
from functools import cache
from multiprocessing import parent_process

from fairpipe.errors import FairpipeError
from fairpipe.progress import say

DEVICE_PATTERN = r"^(auto|cpu|mps|cuda(:(0|[1-9]\d?))?)$"


def device_name(requested: str) -> str:
    """`cpu`, `mps`, `cuda` or `cuda:N`, for one of those or `auto`. A GPU has computed once."""
    if not re.fullmatch(DEVICE_PATTERN, requested):
        raise FairpipeError(f"no device is named {requested!r}. Use auto, cpu, cuda, cuda:N or mps")
    if requested == "auto":
        return _automatic()
    if requested != "cpu" and (fault := _fault(requested)):
        raise FairpipeError(f"{fault}. Or set the device to auto or cpu")
    return requested


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA has a type for it."""
    phrases = ("out of memory", "can't allocate memory", "Invalid buffer size")
    is_cuda = type(error).__name__ == "OutOfMemoryError"
    return is_cuda or any(phrase in str(error) for phrase in phrases)


def release_memory() -> None:
    """Call it after the `except` block: until then the error holds the failed attempt's tensors."""
    import torch

    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


@cache
def _automatic() -> str:
    """Never `mps`, which has to be asked for by name."""
    if not (fault := _fault("cuda")):
        return "cuda"
    # A machine without a GPU needs no excuse, and workers would only repeat it.
    if (_count("cuda") or shutil.which("nvidia-smi")) and parent_process() is None:
        say(f"fairpipe: note: using the CPU, because {fault}")
    return "cpu"


@cache
def _fault(device: str) -> str | None:
    """Why the GPU cannot be used, and the cure; None if it can."""
    import torch

    kind, _, index = device.partition(":")
    if int(index or 0) >= (count := _count(kind)):
        absent = f"torch finds no GPU {device!r} here"
        if count:
            return f"{absent}, only {count} numbered from 0. Name one of them"
        return f"{absent}. {_needs(kind)}"
    try:
        _compute_on(device)
    except Exception as error:  # drivers fail with many types, AssertionError among them
        cause = str(error).strip().partition("\n")[0].partition(". ")[0] or repr(error)
        cure = "Free its memory" if "out of memory" in cause else _needs(kind)
        return f"torch {torch.__version__} cannot compute on the GPU {device!r} ({cause}). {cure}"
    return None


def _count(kind: str) -> int:
    import torch

    with warnings.catch_warnings(action="ignore"):  # the computation's error says the same
        return (
            int(torch.backends.mps.is_available()) if kind == "mps" else torch.cuda.device_count()
        )


def _compute_on(device: str) -> None:
    """torch lists a GPU even if its driver is too old, or if it has no kernels for the card."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        ones = torch.ones(8, 8, device=device)
        if (ones @ ones).sum().item() != 8**3:
            raise ArithmeticError("a matrix product came out wrong")


def _needs(kind: str) -> str:
    import torch

    if kind == "mps":
        return "It needs a Mac with Apple silicon, and a torch built for it"
    if torch.version.cuda is None:
        return "This torch is built without CUDA: install one with it"
    return (
        f"This torch needs a card and a driver for CUDA {torch.version.cuda.partition('.')[0]}: "
        "with older ones, install a torch built for the CUDA version that nvidia-smi shows"
    )

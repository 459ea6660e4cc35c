"""A description of the hardware and software that ran a repeat, for its records."""

import platform
import re
from functools import cache
from pathlib import Path

import torch

from fairpipe.training.workers import ComputeParams
from fairpipe.version import __version__


@cache
def describe_machine(compute: ComputeParams) -> str:
    if compute.scheduler:
        hardware = "a Dask cluster"
    elif compute.device == "mps":
        hardware = "Apple GPU (mps)"
    elif compute.on_gpu():
        hardware = torch.cuda.get_device_name(None if compute.device == "auto" else compute.device)
    else:
        hardware = f"CPU: {_processor()}"
    code = f"fairpipe {__version__}, torch {torch.__version__}, Python {platform.python_version()}"
    return f"{hardware}; {code}"


def _processor() -> str:
    # On Linux `platform` reports only the architecture.
    info = Path("/proc/cpuinfo")
    match = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    return match[1] if match else platform.processor() or platform.machine()

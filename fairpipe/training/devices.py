"""Device placement, precision and CUDA graphs."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor

_WARM_UP_STEPS = 3
_uploaded: dict[tuple[int, torch.dtype, str], Tensor] = {}


def on_device(array: np.ndarray, dtype: torch.dtype, device: torch.device | str) -> Tensor:
    """Convert an array to a tensor on `device`. A GPU copy is cached while the array lives."""
    key = id(array), dtype, str(device)
    if key in _uploaded:
        return _uploaded[key]
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"])).to(dtype).to(device)
    if not tensor.is_cpu:
        _uploaded[key] = tensor
        weakref.finalize(array, _uploaded.pop, key)
    return tensor


@contextmanager
def matmul_precision(device: torch.device, tf32: bool) -> Iterator[None]:
    """Turn TF32 matrix products on or off on a GPU. Weights, sums and optimiser stay float32."""
    if device.type != "cuda":
        yield
        return
    before = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "tf32" if tf32 else "ieee"
    try:
        yield
    finally:
        torch.backends.cuda.matmul.fp32_precision = before


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native (Ampere or later). In float16, δ's gradient would underflow."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def mixed_precision(device: torch.device, enabled: bool) -> AbstractContextManager[object]:
    """Autocast a forward pass to bfloat16. Even a disabled autocast fails on some devices."""
    return torch.autocast(device.type, torch.bfloat16) if enabled else nullcontext()


def cuda_graph_step(
    step: Callable[[Tensor], None], generator: torch.Generator
) -> Callable[[Tensor], None]:
    """Wrap `step` in a CUDA graph, captured after a warm-up. A smaller batch runs eagerly."""
    graph = torch.cuda.CUDAGraph()
    graph.register_generator_state(generator)  # type: ignore[arg-type,unused-ignore]
    side_stream = torch.cuda.Stream(generator.device)
    captured_rows: Tensor | None = None
    full_steps = 0

    def run(rows: Tensor) -> None:
        nonlocal captured_rows, full_steps
        if captured_rows is None:
            captured_rows = rows.clone()
        if len(rows) != len(captured_rows):
            step(rows)
            return
        captured_rows.copy_(rows)
        full_steps += 1
        if full_steps <= _WARM_UP_STEPS:
            side_stream.wait_stream(torch.cuda.current_stream(generator.device))
            with torch.cuda.stream(side_stream):
                step(captured_rows)
            torch.cuda.current_stream(generator.device).wait_stream(side_stream)
            return
        if full_steps == _WARM_UP_STEPS + 1:
            with torch.cuda.graph(graph, stream=side_stream):
                step(captured_rows)
        graph.replay()

    return run

"""torch's `meta` device, made as strict as a GPU. It holds shapes only, so reads are made up."""

from contextlib import contextmanager

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fairpipe import hardware
from fairpipe.training.workers import ComputeParams

aten = torch.ops.aten
_FUSED_CHECK = "_device_dtype_check_for_fused"  # Adam has a kernel for meta, but refuses it
_TAKE_HOST_INDICES = (aten.index.Tensor, aten.index_put_.default, aten.index_put.default)


class WrongDevice(AssertionError):
    pass


class _Generator(torch.Generator):
    """`meta` has none of its own, so its seed says which device this one was made for."""

    MARK = 2**62

    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.mark = self.MARK * (torch.device(device).type == "meta")

    def manual_seed(self, seed):
        return super().manual_seed(seed + self.mark)


class _Strict(TorchDispatchMode):
    products = 0  # on the device

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        given = tree_leaves((args[:1] if operation in _TAKE_HOST_INDICES else args, kwargs))
        tensors = [one for one in given if isinstance(one, torch.Tensor)]
        there = any(one.is_meta for one in tensors)
        if there and operation is aten._local_scalar_dense.default:
            return torch.ones((), dtype=args[0].dtype).item()
        if there and operation is aten._to_copy.default and str(kwargs.get("device")) == "cpu":
            return torch.ones(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        # A GPU also takes a single number from the host.
        here = any(one.dim() and not one.is_meta for one in tensors)
        if there and here and operation is not aten.copy_.default:
            raise WrongDevice(f"{operation} mixes the host's tensors with the device's")

        result = operation(*args, **kwargs)
        made = [one for one in tree_leaves(result) if isinstance(one, torch.Tensor) and one.is_meta]
        for generator in (one for one in given if isinstance(one, torch._C.Generator)):
            if (generator.initial_seed() >= _Generator.MARK) != bool(made):
                raise WrongDevice(f"{operation} draws from another device's generator")
        if any(one.dtype == torch.float64 for one in made):
            raise WrongDevice(f"{operation} puts float64 on the device, which mps lacks")
        self.products += there and "mm" in operation.__name__
        return result


class _NoReads(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        is_copy = operation is aten._to_copy.default and str((kwargs or {}).get("device")) == "cpu"
        if (is_copy or operation is aten._local_scalar_dense.default) and args[0].is_meta:
            raise WrongDevice(f"{operation} waits for the device")
        return operation(*args, **kwargs or {})


def without_reads(function):
    """The function, which now fails if it reads a value from the device."""

    def checked(*given):
        with _NoReads():
            return function(*given)

    return checked


@contextmanager
def simulated_gpu():
    """Gives the `compute` that trains there."""
    with pytest.MonkeyPatch.context() as patch, _Strict() as mode:
        patch.setattr(hardware, "DEVICE_PATTERN", "meta|cpu")
        patch.setattr(hardware, "_fault", lambda device: None)
        patch.setattr(torch, "Generator", _Generator)
        patch.setitem(torch.optim.Adam.__init__.__globals__, _FUSED_CHECK, lambda parameter: None)
        yield ComputeParams.model_construct(device="meta")
    assert mode.products, "nothing was computed on the device"

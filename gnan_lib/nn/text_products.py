"""Float32 linear layers through oneDNN, on the processors where PyTorch's choice, MKL, is slower.

On AMD's, MKL uses no AVX-512 and so reaches half of oneDNN's speed. With AVX2 alone, oneDNN is
ahead only in the forward product.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_FEWEST_TERMS = 2**24
"""A smaller product does not earn back the kernel that oneDNN generates for each new shape."""


def on_amd() -> bool:
    """Whether this is an AMD processor, and oneDNN is there and switched on."""
    onednn = torch.backends.mkldnn
    name = torch.cpu.get_capabilities().get("cpu_name", "")
    return "AMD" in name and bool(onednn.is_available() and onednn.enabled)


class OneDNNLinear(torch.autograd.Function):
    """``functional.linear`` of ``[N, in]`` rows."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), needed = ctx.saved_tensors, ctx.needs_input_grad
        wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
        linear, gradient = OneDNNLinear.apply if wide else functional.linear, gradient.contiguous()
        return (
            linear(gradient, weight.T, None) if needed[0] else None,
            linear(gradient.T, rows.T, None) if needed[1] else None,
            gradient.sum(dim=0) if needed[2] else None,
        )


class _ThroughOneDNN(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.linear and len(args[0]) * args[1].numel() >= _FEWEST_TERMS:
            return OneDNNLinear.apply(*args)
        return func(*args, **kwargs or {})


def fastest_products(states: Tensor) -> AbstractContextManager[Any]:
    """A context for training the linear layers that follow on these ``[N, hidden]`` states."""
    plain = states.is_cpu and states.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return _ThroughOneDNN() if plain and torch.is_grad_enabled() and on_amd() else nullcontext()

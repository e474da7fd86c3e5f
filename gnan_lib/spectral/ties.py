"""The tie rule: nodes tied at rank k share the remaining places equally."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnan_lib.kernels import jit

RELATIVE = {torch.float32: 2e-6, torch.float64: 1e-10}
"""Values that differ by at most this share of their size are tied."""


def zero_sizes(coefficients: Any) -> Any:
    """For each head, the size up to which ψ is 0: what even float64 loses to cancellation."""
    return 1e-14 * abs(coefficients[:, 1:]).sum(1) + 1e-30 + 0 * coefficients[:, 0]


def top_shares(
    values: Tensor, beyond: Tensor, own: Tensor, k: int, relative: float, zero: Tensor
) -> Tensor:
    """How much of a place each pair along the last axis gets: 1, 0, or its share in a tie.

    Values within ``zero`` of 0 are 0. A tie there is left out, and a row that is left with nothing
    gives a place to the pair that ``own`` marks. Pairs that ``beyond`` marks get none.
    """
    values = values.detach().masked_fill(beyond, -torch.inf)
    if jit.on_host(values):  # NumPy's vectorised sort is many times as fast there.
        best = torch.from_numpy(np.sort(values.numpy())[..., -k:])
    else:
        best = values.topk(min(k, values.size(-1)), sorted=False).values
    last = best.nan_to_num(neginf=torch.inf).amin(-1, keepdim=True)
    slack = relative * last.abs() + zero
    lowest = (last - slack).where(last < -zero, (last - slack).maximum(zero))
    counted, above = (values >= lowest).to(values.dtype), (values > last + slack).to(values.dtype)
    members, alone = counted.sum(-1, keepdim=True), above.sum(-1, keepdim=True)
    share = ((k - alone) / (members - alone)).clamp(max=1)
    return above.lerp_(counted, share).addcmul_(own, (members == 0).to(values.dtype))

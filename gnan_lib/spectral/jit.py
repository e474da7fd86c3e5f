"""How this package compiles and launches its Numba kernels."""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

serial: Any = numba.njit(cache=True, nogil=True, error_model="numpy")
inlined: Any = numba.njit(inline="always", error_model="numpy")
parallel: Any = numba.njit(cache=True, nogil=True, error_model="numpy", parallel=True)


def compiled(tensor: Tensor) -> bool:
    """Whether the kernels handle this tensor. Everything else takes the tensor code."""
    return tensor.device.type == "cpu" and tensor.dtype in (torch.float32, torch.float64)


@cache
def _pool_size() -> int:
    wanted = torch.get_num_threads()
    numba.get_num_threads()  # Starting Numba's pool resets the OpenMP count that PyTorch shares.
    torch.set_num_threads(wanted)
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def threads(jobs: int) -> int:
    """Give the next kernel as many threads as PyTorch has, or one a job if that is fewer."""
    count = max(1, min(_pool_size(), torch.get_num_threads(), jobs))
    numba.set_num_threads(count)
    return count


def array(tensor: Tensor) -> Any:
    """A CPU tensor as a contiguous NumPy array, without a copy where possible."""
    return tensor.detach().contiguous().numpy()


def seed() -> int:
    """A kernel's seed, drawn from PyTorch's generator so that ``torch.manual_seed`` governs it."""
    return int(torch.randint(2**31, ()))


def empty(*shape: int, like: Tensor) -> Tensor:
    """``like.new_empty``, but from NumPy on a CPU: its huge pages make first use much cheaper."""
    if like.device.type != "cpu":
        return like.new_empty(shape)
    size = math.prod(shape) * like.element_size()
    room = torch.from_numpy(np.empty(size + 64, np.uint8))
    return room[-room.data_ptr() % 64 :][:size].view(like.dtype).view(shape)

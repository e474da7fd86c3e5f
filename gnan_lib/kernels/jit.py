"""How kernels are compiled, cached and spread over threads."""

import ctypes
import hashlib
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba.core.caching import FunctionCache
from torch import Tensor

SMALL = 300
"""A graph of up to this many nodes trains in less time than the kernels take to compile."""
_ALWAYS = ContextVar("always", default=False)


@cache
def _stamp() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()


class _FolderCache(FunctionCache):
    """Numba's disk cache watches a kernel's own file; this one watches every file it may call."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _stamp()  # type: ignore[attr-defined]


def kernel(**options: Any) -> Any:
    """``njit``, without the GIL, and cached on disk if any of Numba's folders is writable.

    Do not pass ``fastmath``: a kernel that was just compiled would then round differently from the
    same kernel read from the cache.
    """

    def compile_later(function: Any) -> Any:
        dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # Numba found no folder to write to.
            dispatcher._cache = _FolderCache(function)
        return dispatcher

    return compile_later


serial: Any = kernel()
inlined: Any = numba.njit(inline="always", error_model="numpy")
lean: Any = numba.njit(  # type: ignore[call-overload]
    error_model="numpy",
    forceinline=True,
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)
"""For a kernel's inner steps. They count no references, and so may make or return no array."""


def on_host(tensor: Tensor) -> bool:
    """Whether this tensor can be read without waiting for a device."""
    return tensor.device.type == "cpu"


def compiled(tensor: Tensor, nodes: int) -> bool:
    """Whether the kernels handle this tensor, on a graph of this size. Tensor code does the rest.

    What happens to be compiled already plays no part, or a first call would round differently.
    """
    worthwhile = nodes > SMALL or _ALWAYS.get()
    return worthwhile and on_host(tensor) and tensor.dtype in (torch.float32, torch.float64)


@contextmanager
def always() -> Iterator[None]:
    """Use the kernels on small graphs too. Hundreds of runs do earn back their compiling."""
    token = _ALWAYS.set(True)
    try:
        yield
    finally:
        _ALWAYS.reset(token)


def threads(jobs: int) -> int:
    """As many threads as PyTorch has, or one a job if that is fewer."""
    return max(1, min(torch.get_num_threads(), jobs))


_TASKS: list[Callable[[int], None]] = []
# One callback serves every call: each new one would hold its arrays until a garbage collection.
_run_task = ctypes.CFUNCTYPE(None, ctypes.c_int64)(lambda thread: _TASKS[-1](thread))
_POOL = threading.Lock()
"""Held by whoever uses Numba's pool, which may not be entered twice at once, or after a fork."""
_used = False


@kernel(parallel=True)
def _in_parallel(task: Any, count: int) -> None:
    for thread in numba.prange(count):  # type: ignore[attr-defined, no-untyped-call]
        task(thread)


def spread(share: Callable[..., Any], count: int, *arguments: Any) -> list[Any]:
    """``share(*arguments, thread, count)`` for each of ``count`` threads; the results, in order.

    They run on Numba's pool, whose threads are usually PyTorch's own and so are awake already.
    Where that pool is not to be had they run one after another, with the same results.
    """
    global _used
    _used = True
    if count == 1 or not _POOL.acquire(blocking=False):
        return [share(*arguments, thread, count) for thread in range(count)]
    results: list[Any] = [None] * count
    errors: list[BaseException] = []

    def task(thread: int) -> None:
        try:
            results[thread] = share(*arguments, thread, count)
        except BaseException as error:  # It cannot pass through the compiled loop.
            errors.append(error)

    _TASKS.append(task)
    try:
        wanted = torch.get_num_threads()
        numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        if torch.get_num_threads() != wanted:  # Starting the pool resets PyTorch's OpenMP count.
            torch.set_num_threads(wanted)
        _in_parallel(_run_task, count)
    finally:
        _TASKS.clear()
        _POOL.release()
    if errors:
        raise errors[0]
    return results


def _after_fork() -> None:
    """A forked child has none of its parent's threads, and would wait for them for ever."""
    if _used:
        _POOL.acquire(blocking=False)
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def array(tensor: Tensor) -> Any:
    """A CPU tensor as a contiguous NumPy array, without a copy where possible."""
    return tensor.detach().contiguous().numpy()


def seed() -> int:
    """A kernel's seed, drawn from PyTorch's generator so that ``torch.manual_seed`` governs it."""
    return int(torch.randint(2**31, ()))


def empty(*shape: int, like: Tensor) -> Tensor:
    """``like.new_empty``, but from NumPy on a CPU: its huge pages make first use much cheaper."""
    size = math.prod(shape) * like.element_size()
    if like.device.type != "cpu" or size < 2**22:  # NumPy asks for them only from this size on.
        return like.new_empty(shape)
    room = torch.from_numpy(np.empty(size + 64, np.uint8))
    return room[-room.data_ptr() % 64 :][:size].view(like.dtype).view(shape)

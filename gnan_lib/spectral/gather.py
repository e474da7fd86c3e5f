"""Weighted sums of table rows: products with sparse features and sparse operators."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gnan_lib.kernels import jit
from gnan_lib.kernels import rows as kernels
from gnan_lib.kernels.simd import LANES
from gnan_lib.spectral.dropout import dropout


def pad_lanes(matrix: Tensor) -> Tensor:
    """Zeros on the right, up to a whole number of vectors."""
    missing = -matrix.size(-1) % LANES
    return functional.pad(matrix, (0, missing)) if missing else matrix


def _bags(table: Tensor, indices: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    return functional.embedding_bag(
        indices, table, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


class _Gather(torch.autograd.Function):
    """``embedding_bag`` with a backward pass that does not sort the indices."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        return _bags(*(tensor.detach() for tensor in inputs))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, Tensor | None]:
        table, indices, offsets, weights = ctx.saved_tensors
        if torch.is_grad_enabled():  # This gradient will be differentiated in its turn.
            upstream = grad.repeat_interleave(offsets.diff(), dim=0)
            sums = torch.zeros_like(table).index_add(0, indices, weights[:, None] * upstream)
            return sums, None, None, (upstream * table[indices]).sum(1)
        padded = pad_lanes(table)
        # Each thread sums into its own copy of the table, which pays only if rows recur.
        copies = jit.threads(
            min(len(indices) // (4 * len(table)), len(indices) * len(grad.T) >> 20)
        )
        table_grads = jit.empty(copies, *padded.shape, like=table)
        weight_grad = jit.empty(len(weights) if ctx.needs_input_grad[3] else 0, like=weights)
        inputs = tuple(map(jit.array, (padded, indices, offsets, weights)))
        grads = map(jit.array, (pad_lanes(grad), table_grads, weight_grad))
        jit.spread(kernels.gather_backward, copies, inputs, *grads)
        table_grad = table_grads.sum(0) if len(table_grads) > 1 else table_grads[0]
        return table_grad[:, : table.size(1)], None, None, weight_grad if len(weight_grad) else None


def weighted_gather(table: Tensor, indices: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """Row b is Σ ``weights[e] * table[indices[e]]`` over ``offsets[b] <= e < offsets[b + 1]``."""
    # CUDA has no half-precision gradient for the weights.
    precise = table.to(torch.promote_types(table.dtype, torch.float32)).contiguous()
    gather = (
        _Gather.apply
        if jit.compiled(precise, max(len(table), len(offsets) - 1)) and len(indices)
        else _bags
    )
    result: Tensor = gather(precise, indices, offsets, weights.to(precise.dtype))
    return result.to(table.dtype)


@dataclass(frozen=True)
class SparseRows:
    """A sparse matrix, such as bag-of-words features, that touches only its non-zeros."""

    offsets: Tensor
    columns: Tensor
    values: Tensor
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: Tensor) -> "SparseRows":
        """From a dense or sparse ``[N, F]`` tensor."""
        entries = matrix.to_sparse_coo().coalesce()
        rows, columns = entries.indices()
        offsets = torch.searchsorted(rows, torch.arange(len(matrix) + 1, device=rows.device))
        return cls(offsets, columns.contiguous(), entries.values(), (len(matrix), matrix.size(1)))

    def __matmul__(self, dense: Tensor) -> Tensor:
        return weighted_gather(dense, self.columns, self.offsets, self.values)

    def __getitem__(self, rows: Tensor) -> "SparseRows":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets = functional.pad(lengths.cumsum(0), (1, 0))
        entries = torch.repeat_interleave(self.offsets[rows] - offsets[:-1], lengths)
        entries += torch.arange(len(entries), device=rows.device)
        shape = len(rows), self.shape[1]
        return SparseRows(offsets, self.columns[entries], self.values[entries], shape)

    def row_of_entries(self) -> Tensor:
        """The row that each non-zero lies in."""
        return torch.repeat_interleave(self.offsets.diff(), output_size=len(self.columns))

    def to_dense(self) -> Tensor:
        """As an ordinary tensor."""
        places = self.row_of_entries(), self.columns
        return self.values.new_zeros(self.shape).index_put(places, self.values, accumulate=True)

    def dropout(self, probability: float) -> "SparseRows":
        """Dropout, which leaves zeros as they are."""
        return replace(self, values=dropout(self.values, probability, self.shape[0]))


def sparse_if_faster(x: Tensor | SparseRows) -> Tensor | SparseRows:
    """``x`` as :class:`SparseRows` if it is sparse already, or wide, constant and mostly zeros."""
    if isinstance(x, SparseRows):
        return x
    if x.layout != torch.strided:
        return SparseRows.of(x)
    if x.requires_grad or x.size(1) < 128 or not jit.compiled(x, len(x)):
        return x
    dense, room = jit.array(x), x.numel() // 6 + x.size(1)
    offsets = np.zeros(len(x) + 1, np.int64)
    columns, values = np.empty(room, np.int64), np.empty(room, dense.dtype)
    if (count := kernels.compress(dense, offsets, columns, values)) < 0:
        return x
    starts, places, entries = map(torch.from_numpy, (offsets, columns[:count], values[:count]))
    return SparseRows(starts, places, entries, (len(x), x.size(1)))


Features = Tensor | SparseRows


def drop_features(x: Features, probability: float) -> Features:
    """Dropout on dense or sparse rows."""
    return x.dropout(probability) if isinstance(x, SparseRows) else dropout(x, probability)

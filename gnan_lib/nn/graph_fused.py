"""``SelfAttentionPooling`` through its CPU kernels, with the tensor code's outputs to the bit."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnan_lib.kernels import graph_pooling as kernels
from gnan_lib.kernels.jit import array
from gnan_lib.nn.graph_selection import FEWEST_NODES, Graphs, kept_count, settle_ties


def serves(graphs: Graphs, *floats: Tensor) -> bool:
    """Whether the kernels can run on these graphs and weights, here and now."""
    return (
        not torch.compiler.is_compiling()
        and len(graphs.x) >= FEWEST_NODES
        and all(part.is_cpu and part.dtype == torch.float32 for part in (graphs.x, *floats))
        and graphs.edge_index.dtype == graphs.batch.dtype == torch.int64
        and not torch.is_autocast_enabled("cpu")
        and not torch._C._are_functorch_transforms_active()
        and torch.autograd.forward_ad._current_level < 0
    )


def is_plain(index: Tensor, alpha: Tensor, payer: int, graphs: Graphs) -> bool:
    """True only of attention that passes every check and has been through no dropout."""
    paid = np.zeros(len(graphs.x), np.float32)
    return index.dtype == torch.int64 and kernels.is_plain(
        array(index), array(graphs.edge_index), array(alpha), payer, paid
    )


class Pool(torch.autograd.Function):
    """Score by a projection on ``weight`` plus the ``alpha`` that each ``receiver`` gets; pool.

    Returns the gated features, the gates, the nodes and edges that stay, and those edges' ends.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        alpha: Tensor,
        receiver: Tensor,
        offset: float,
        graphs: Graphs,
        ratio: float,
    ) -> tuple[Tensor, ...]:
        length = torch.linalg.vector_norm(weight)
        direction = weight / length
        rows, edges, batch = array(x), array(graphs.edge_index), array(graphs.batch)
        score, slack = np.zeros((2, len(rows)), np.float32)
        keys, order, number = np.empty((3, len(rows)), np.int64)
        projection = x.mv(direction).numpy() + np.float32(offset)
        kernels.add_scores(array(receiver), array(alpha), projection, score, keys)
        keys.sort()  # NumPy's is vectorised, and twenty times as fast as PyTorch's.

        sizes = np.bincount(batch)
        keep, tied = kept_count(sizes, ratio), np.zeros(len(sizes), bool)
        cuts = np.array([sizes.cumsum() - sizes, sizes, keep]).T.copy()
        kernels.rank(keys, batch, cuts, score, rows, direction.numpy()[None], order, slack, tied)
        if len(ties := cuts[tied]):
            settle_ties(order, ties, score, slack, rows, edges, edge_attr=graphs.edge_attr)

        kept, stays = np.empty(keep.sum(), np.int64), np.empty(edges.shape[1], np.int64)
        stays = stays[: kernels.renumber(order, cuts, edges, kept, number, stays)]
        gate = torch.from_numpy(score[kept]).tanh()
        pooled = x.new_empty(len(kept), rows.shape[1])
        ends = graphs.edge_index.new_empty(2, len(stays))
        kernels.gather(rows, gate.numpy(), edges, number, stays, pooled.numpy(), ends.numpy())
        ctx.save_for_backward(x, weight, receiver, gate)
        ctx.set_materialize_grads(False)
        ctx.number, ctx.projector = number, (direction.numpy(), float(length))
        return pooled, gate, torch.from_numpy(kept), torch.from_numpy(stays), ends

    @staticmethod
    def backward(ctx: Any, d_pooled: Tensor | None, d_gate: Tensor | None, *_: None) -> Any:
        x, weight, receiver, gate = ctx.saved_tensors
        d_pooled = x.new_zeros(len(gate), x.size(1)) if d_pooled is None else d_pooled
        d_gate = torch.zeros_like(gate) if d_gate is None else d_gate
        # A gradient that is to be differentiated again, or is one of a batch, needs tensor code.
        if torch.is_grad_enabled() or not all(map(torch._C._has_storage, (d_pooled, d_gate))):
            kept = torch.from_numpy(ctx.number.argsort()[-len(gate) :])
            direction = weight / weight.norm()
            d_kept = (d_gate + (d_pooled * x[kept]).sum(dim=1)) * (1 - gate * gate)
            d_score = x.new_zeros(len(x)).index_add(0, kept, d_kept)
            d_x = (d_score[:, None] * direction).index_add(0, kept, d_pooled * gate[:, None])
            across = (d_score @ x) / weight.norm()
            found = d_x, across - (across @ direction) * direction, d_score[receiver]
        else:
            found = x.new_empty(x.shape), x.new_empty(weight.shape), x.new_empty(receiver.shape)
            kernels.backward(
                *(array(x), *ctx.projector, array(receiver), array(gate), ctx.number),
                *(array(d_pooled), array(d_gate), *(each.numpy() for each in found)),
            )
        return *found, None, None, None, None

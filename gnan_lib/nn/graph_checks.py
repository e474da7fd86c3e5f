"""What a graph pooling asks of the edges and the attention that it is given."""

import torch
from torch import Tensor
from torch_geometric.utils import add_self_loops, remove_self_loops, scatter

from gnan_lib.kernels.graph_pooling import SOFTMAX_ROUNDING

Attention = tuple[Tensor, Tensor]
FLOWS = ("source_to_target", "target_to_source")


@torch.compiler.disable
def check_edges(index: Tensor, num_nodes: int, name: str = "edge_index") -> None:
    """Refuse anything but ``[2, E]`` node numbers. Indexing would read -1 as the last node."""
    if index.dim() != 2 or len(index) != 2 or index.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"{name} must be [2, E] integers, not {list(index.shape)} {index.dtype}.")
    for node in torch.stack(index.aminmax()).tolist() if index.numel() else ():
        if not 0 <= node < num_nodes:
            raise ValueError(f"{name} names node {node}, but the nodes are 0 to {num_nodes - 1}.")


@torch.compiler.disable
def check_same_graph(index: Tensor, edge_index: Tensor, num_nodes: int) -> None:
    """The attention's index must hold these edges, as they are or with one self-loop a node."""

    # PyG's convolutions keep the edges' order and put the loops last, which spares the sort.
    given, added = index[:, : edge_index.size(1)], index[:, edge_index.size(1) :]
    loops = torch.arange(num_nodes if added.numel() else 0, device=index.device).expand(2, -1)
    if torch.equal(given, edge_index) and torch.equal(added, loops):
        return

    def edges(pairs: Tensor) -> Tensor:
        return (pairs[0].long() * num_nodes + pairs[1]).sort().values

    looped = add_self_loops(remove_self_loops(edge_index)[0], num_nodes=num_nodes)[0]
    if not torch.equal(index, looped) and not any(
        torch.equal(edges(index), edges(pairs)) for pairs in (looped, edge_index)
    ):
        raise ValueError(
            "attention is from another graph: its edges are not those of edge_index. Pass the "
            "edge_index that the convolution was given, and the attention from that same call."
        )


def as_pair(attention: Attention | None) -> Attention:
    """Refuse what has not the form of a convolution's attention."""
    if not isinstance(attention, tuple | list) or len(attention) != 2:
        raise TypeError(
            "attention must be the pair (index, weights) that the convolution returns: "
            "x, attention = conv(x, edge_index, return_attention_weights=True)."
        )
    index, alpha = attention
    if index.shape != (2, *alpha.shape[:1]) or alpha.dim() not in (1, 2):
        raise ValueError(
            "attention must hold an index [2, E] and weights [E] or [E, heads], not "
            f"{list(index.shape)} and {list(alpha.shape)}. Pass the index that the "
            "convolution returned: it includes the self-loops."
        )
    return index, alpha


def oriented(attention: Attention | None, num_nodes: int, flow: str) -> Attention:
    """The convolution's pair, with the node that pays attention in the second row."""
    index, alpha = as_pair(attention)
    check_edges(index, num_nodes, "attention")
    return index.long() if flow == FLOWS[0] else index.long().flip(0), alpha


@torch.compiler.disable
def is_softmax(alpha: Tensor, payer: Tensor, num_nodes: int) -> bool:
    """Whether every node pays out 1 in these weights ``[E]``, as it does without dropout."""
    alpha = alpha.detach().float()
    excess = alpha.new_full((num_nodes,), -1).scatter_add_(0, payer, alpha)
    return not num_nodes or float(excess.abs_().max()) < SOFTMAX_ROUNDING


@torch.compiler.disable
def check_flow(attention: Attention, num_nodes: int, flow: str) -> None:
    """Refuse :func:`oriented` attention that is a softmax over the first row's edges instead."""
    (receiver, payer), alpha = attention
    misfit = _misfit(alpha, payer, num_nodes) if alpha.numel() else 0
    rounding = max(1e-3, 4 * torch.finfo(alpha.dtype).eps)
    if misfit > rounding and _misfit(alpha, receiver, num_nodes) < min(misfit / 10, 0.05):
        other = FLOWS[flow == FLOWS[0]]
        raise ValueError(
            f"attention is from a convolution with flow={other!r}. "
            f"Give the pooling flow={other!r} too."
        )


def _misfit(alpha: Tensor, payer: Tensor, num_nodes: int) -> float:
    """How far the weights are from a softmax over each payer's edges, followed by any dropout.

    Every node that lost no weight then pays the same, and no node pays more.
    """
    alpha = alpha.detach().float()
    paid = scatter(alpha, payer, dim_size=num_nodes)
    lost = scatter((alpha == 0).float(), payer, dim_size=num_nodes)
    least = paid.masked_fill((lost > 0) | (paid == 0), torch.inf).min()
    return float(1 - least / paid.max())

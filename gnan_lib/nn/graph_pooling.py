"""Top-k graph poolings: one selection step, and a score for each method."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv
from torch_geometric.nn.inits import reset
from torch_geometric.utils import scatter

from gnan_lib.choices import whole_number
from gnan_lib.nn import graph_checks as checks
from gnan_lib.nn import graph_fused as fused
from gnan_lib.nn.graph_checks import FLOWS, Attention
from gnan_lib.nn.graph_selection import Graphs, select_nodes

Pooled = tuple[Tensor, Tensor, Tensor | None, Tensor, Tensor, Tensor]


def received_attention(attention: Attention, num_nodes: int, iterations: int = 1) -> Tensor:
    """Centrality w⁽ᵏ⁾_j = Σ_i w⁽ᵏ⁻¹⁾_i α_ij with w⁽⁰⁾ = 1 (Equations 4 and 5), ``[N]``.

    Args:
        attention: ``GATConv``'s pair. Edge j → i of the index ``[2, E]`` carries α_ij, the
            attention that i pays to j; the weights ``[E, heads]`` are averaged over heads.
    """
    (receiver, payer), alpha = attention
    alpha = _head_mean(alpha)
    centrality = scatter(alpha, receiver, dim_size=num_nodes)
    for _ in range(iterations - 1):
        centrality = scatter(centrality[payer] * alpha, receiver, dim_size=num_nodes)
    return centrality


def _head_mean(alpha: Tensor) -> Tensor:
    return alpha.mean(dim=1) if alpha.dim() == 2 and alpha.size(1) > 1 else alpha.flatten()


def _rescaled(attention: Attention, num_nodes: int) -> Attention:
    """Make each node pay out exactly 1; one whose weights are all zero pays evenly."""
    index, alpha = attention
    payer = index[1]
    alpha = alpha + (scatter(alpha, payer, dim_size=num_nodes) == 0)[payer]
    return index, alpha / scatter(alpha, payer, dim_size=num_nodes)[payer]


class ScoredPooling(nn.Module):
    """Keep the ⌈ratio · n⌉ nodes of each graph that score highest, gated by tanh(score).

    Scores within rounding of each other tie. A tie at the cut is settled by the graph's edges and
    features, so that the pooled graph does not depend on how the nodes are numbered.
    """

    def __init__(self, in_channels: int, ratio: float = 0.8) -> None:
        super().__init__()
        if in_channels < 1:
            raise ValueError(f"in_channels must be at least 1, not {in_channels}.")
        if not 0 < ratio <= 1:
            raise ValueError(f"ratio is the share of nodes kept, in (0, 1], not {ratio}.")
        self.in_channels = in_channels
        self.ratio = ratio

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def score(self, x: Tensor, edge_index: Tensor, attention: Attention | None) -> Tensor:
        """One number a node, ``[N]``."""
        raise NotImplementedError

    def term_size(self, x: Tensor) -> Tensor:
        """The size of the terms that may cancel in each score, whose rounding stays, ``[N]``."""
        return x.new_zeros(len(x))

    def gate(self, score: Tensor) -> Tensor:
        """The factor on a kept node's features, through which the score is trained."""
        return score.tanh()

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor | None = None,
        batch: Tensor | None = None,
        *,
        attention: Attention | None = None,
    ) -> Pooled:
        """Pool, returning ``TopKPooling``'s ``(x, edge_index, edge_attr, batch, perm, gate)``.

        Args:
            x: Node features, ``[N, in_channels]``.
            edge_index: Edges, ``[2, E]``.
            edge_attr: Edge features, filtered along with the edges.
            batch: Each node's graph, ``[N]``; one graph if omitted.
            attention: What the convolution returned under ``return_attention_weights=True``.
        """
        if x.dim() != 2 or x.size(1) != self.in_channels:
            raise ValueError(f"x must be [nodes, {self.in_channels}], not {list(x.shape)}.")
        checks.check_edges(edge_index, len(x))
        if batch is None:
            batch = edge_index.new_zeros(len(x))
        if batch.shape != x.shape[:1]:
            raise ValueError(f"batch must be [{len(x)}], one graph a node: {list(batch.shape)}.")
        if (batch < 0).any():
            raise ValueError(f"batch counts graphs from 0, but holds {int(batch.min())}.")
        if edge_attr is not None and edge_attr.shape[:1] != edge_index.shape[1:]:
            raise ValueError(
                f"edge_attr must have {edge_index.size(1)} rows, one an edge: "
                f"{list(edge_attr.shape)}."
            )
        pooled, gate, kept, stays, ends = self._pool(
            Graphs(x, edge_index, edge_attr, batch), attention
        )
        edge_attr = None if edge_attr is None else edge_attr.index_select(0, stays)
        return pooled, ends, edge_attr, batch.index_select(0, kept), kept, gate

    def _pool(self, graphs: Graphs, attention: Attention | None) -> tuple[Tensor, ...]:
        """The gated features, the gates, the nodes and edges that stay, and those edges' ends."""
        x, edge_index = graphs.x, graphs.edge_index
        score = self.score(x, edge_index, attention)
        with torch.no_grad():
            size = score.abs() + self.term_size(x)
        kept = select_nodes(score, size, graphs, self.ratio)
        gate = self.gate(score.index_select(0, kept))
        number = kept.new_full((len(x),), -1)
        number[kept] = torch.arange(len(kept), device=kept.device)
        ends = number.index_select(0, edge_index.flatten()).view(edge_index.shape)
        (stays,) = torch.where((ends[0] | ends[1]) >= 0)
        pooled = x.index_select(0, kept) * gate[:, None]
        return pooled, gate, kept, stays, ends.gather(1, stays.expand(2, -1))

    def extra_repr(self) -> str:
        return f"{self.in_channels}, ratio={self.ratio}"


class ProjectionPooling(ScoredPooling):
    """gPool (Gao and Ji 2019): S = Z = x · p / ‖p‖, plus a constant ``offset``."""

    def __init__(self, in_channels: int, ratio: float = 0.8, offset: float = 0.0) -> None:
        super().__init__(in_channels, ratio)
        self.offset = offset
        self.weight = nn.Parameter(torch.empty(in_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.in_channels**-0.5
        nn.init.uniform_(self.weight, -bound, bound)

    def score(self, x: Tensor, edge_index: Tensor, attention: Attention | None) -> Tensor:
        return x @ (self.weight / self.weight.norm()) + self.offset

    def term_size(self, x: Tensor) -> Tensor:
        return x.abs() @ (self.weight.abs() / self.weight.norm())


class SelfAttentionPooling(ProjectionPooling):
    """Self-Attention Pooling: S_j = Z_j + Σ_i α_ij, a projection plus the attention j receives.

    With ``iterations=2`` each node's attention counts as much as the attention it received:
    S_j = Z_j + Σ_i w_i α_ij with w_i = Σ_m α_mi. More iterations tend to PageRank.

    ``GATConv`` returns its weights after attention dropout. In training mode the surviving weights
    are therefore rescaled, so that received attention still sums to the number of nodes.

    Args:
        flow: The convolution's ``flow``. Attention that was normalised the other way is refused.

    Example:
        >>> from torch_geometric.nn import GATConv
        >>> conv, pool = GATConv(3, 16), SelfAttentionPooling(16, ratio=0.5)
        >>> x, edge_index = torch.rand(4, 3), torch.tensor([[0, 1, 2, 3], [1, 2, 3, 0]])
        >>> x, attention = conv(x, edge_index, return_attention_weights=True)
        >>> pool(x.relu(), edge_index, attention=attention)[0].shape
        torch.Size([2, 16])
    """

    def __init__(
        self,
        in_channels: int,
        ratio: float = 0.8,
        iterations: int = 1,
        flow: str = "source_to_target",
    ) -> None:
        super().__init__(in_channels, ratio)
        if flow not in FLOWS:
            raise ValueError(f"flow must be {' or '.join(FLOWS)}, not {flow!r}.")
        self.iterations = whole_number("iterations", iterations, 1)
        self.flow = flow

    def centrality(self, attention: Attention | None, num_nodes: int) -> Tensor:
        """The attention term of the score, ``[N]``."""
        index, alpha = checks.oriented(attention, num_nodes, self.flow)
        paid = index, _head_mean(alpha)
        if not checks.is_softmax(paid[1], index[1], num_nodes):
            checks.check_flow((index, alpha), num_nodes, self.flow)
            paid = _rescaled((index, alpha), num_nodes) if self.training else paid
        return received_attention(self._paid(paid, num_nodes), num_nodes, self.iterations)

    def _paid(self, attention: Attention, num_nodes: int) -> Attention:
        return attention

    def _centrality_on(self, edge_index: Tensor, attention: Any, num_nodes: int) -> Tensor:
        centrality = self.centrality(attention, num_nodes)
        checks.check_same_graph(attention[0], edge_index, num_nodes)
        return centrality

    def score(self, x: Tensor, edge_index: Tensor, attention: Attention | None) -> Tensor:
        centrality = self._centrality_on(edge_index, attention, len(x))
        return super().score(x, edge_index, None) + centrality

    def _pool(self, graphs: Graphs, attention: Attention | None) -> tuple[Tensor, ...]:
        index, alpha = checks.as_pair(attention)
        # A subclass may score or gate in a way of its own.
        if type(self) is not SelfAttentionPooling or not fused.serves(graphs, self.weight, alpha):
            return super()._pool(graphs, attention)
        side, nodes = FLOWS.index(self.flow), len(graphs.x)
        paid, receiver = _head_mean(alpha), index[side]
        if self.iterations > 1 or not fused.is_plain(index, paid, 1 - side, graphs):
            paid = self._centrality_on(graphs.edge_index, attention, nodes)
            receiver = torch.arange(nodes)
        return fused.Pool.apply(
            graphs.x, self.weight, paid, receiver, self.offset, graphs, self.ratio
        )

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, iterations={self.iterations}"


class UniformAttentionPooling(SelfAttentionPooling):
    """A control: the same score with every α_ij set to 1 / (degree of i + 1)."""

    def _paid(self, attention: Attention, num_nodes: int) -> Attention:
        return _rescaled((attention[0], torch.ones_like(attention[1])), num_nodes)


class ConvolutionPooling(ScoredPooling):
    """SAGPool (Lee et al. 2019): S = D̃^-½ Ã D̃^-½ x θ + b.

    PyG's ``SAGPooling`` multiplies this by one more weight, whose sign can reverse the ranking.
    """

    def __init__(self, in_channels: int, ratio: float = 0.8) -> None:
        super().__init__(in_channels, ratio)
        self.conv = GCNConv(in_channels, 1)

    def score(self, x: Tensor, edge_index: Tensor, attention: Attention | None) -> Tensor:
        return self.conv(x, edge_index).squeeze(1)

    def term_size(self, x: Tensor) -> Tensor:
        return x.abs() @ self.conv.lin.weight[0].abs()


class RandomPooling(ScoredPooling):
    """A control: nodes drawn afresh on every call, in evaluation too, and no gate."""

    def score(self, x: Tensor, edge_index: Tensor, attention: Attention | None) -> Tensor:
        return torch.rand(len(x), device=x.device, dtype=x.dtype)

    def gate(self, score: Tensor) -> Tensor:
        return torch.ones_like(score)

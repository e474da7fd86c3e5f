"""GNAN+, a model of our own on the paper's layer and kernels."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gnan_lib.choices import check_choice, check_counts
from gnan_lib.nn.baselines import LinearLayer
from gnan_lib.nn.conv_input import graph_input
from gnan_lib.nn.deep import NORMS, for_products
from gnan_lib.nn.evidence import evidence
from gnan_lib.nn.gnan import GNANConv, reset, untraced
from gnan_lib.nn.ingredients import INGREDIENTS
from gnan_lib.spectral.attention import TopKAttention, WaveletAttention
from gnan_lib.spectral.dropout import dropout as drop
from gnan_lib.spectral.filters import WalkFilter
from gnan_lib.spectral.gather import Features, drop_features, sparse_if_faster
from gnan_lib.spectral.signature import signature

AMPLE = 100
"""With this many training nodes a feature, no path is damped by more than half.

The evidence is linear, and misses features that matter only jointly, as Minesweeper's do. Damping
guards against memorising, so it fades where there are labels enough to learn from.
"""
_LAST = -1e4
"""As the coefficient of T_0 = I, this ranks the node itself last and changes no other pair."""


class _PlusConv(GNANConv):
    """GNAN's layer beside a linear map of the node itself, which then needs no attention."""

    filter: WalkFilter

    def __init__(self, inputs: int, width: int, heads: int, apart: bool, **options: Any) -> None:
        super().__init__(inputs, width // heads, heads, **options)
        self.own = LinearLayer(inputs, width) if apart else None
        nn.init.uniform_(self.weight, -(inputs**-0.5), inputs**-0.5)

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.weight, -(self.in_channels**-0.5), self.in_channels**-0.5)
        for child in self.children():
            reset(child)

    def coefficients(self) -> Tensor:
        learned = self.filter.coefficients()
        return functional.pad(learned[:, 1:], (1, 0), value=_LAST) if self.own else learned

    def project(self, x: Features) -> Any:
        return for_products(x) @ self.weight


class GNANPlus(nn.Module):
    """A node classifier whose layers add GNAN's top-k attention to a path for the node itself.

    One filter a head chooses ``k`` other nodes, once for all layers, and the wavelet's own values
    weigh them. The first layer also reads each node's :func:`signature`. Later layers share their
    weights. Call :meth:`calibrate` once before training; ``fit`` does.

    Args:
        hidden_channels: The width of a layer, all heads together.
        layers: How many layers come before the linear classifier.
        norm: ``none``, ``layer`` or ``batch``; more than three layers usually need ``batch``.
        structure: The scale of the signature among the inputs.
        evenness: From 0, where weights are the wavelet's values, to 1, where each node's are
            scaled to unit length.
        without: An ingredient to leave out, for an ablation.

    The other arguments are :class:`~gnan_lib.GNANConv`'s.

    Example:
        >>> model = GNANPlus(8, 16, 3, k=2)
        >>> model(torch.randn(3, 8), torch.tensor([[0, 1], [1, 2]])).shape
        torch.Size([3, 3])
    """

    gains: Tensor
    standard: Tensor

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        heads: int = 2,
        order: int = 4,
        k: int = 16,
        dropout: float = 0.0,
        *,
        input_dropout: float = 0.0,
        layers: int = 2,
        norm: str = "none",
        structure: float = 1.0,
        evenness: float = 0.0,
        candidates: int | None = None,
        without: str | None = None,
    ) -> None:
        super().__init__()
        check_counts(in_channels=in_channels, hidden_channels=hidden_channels)
        check_counts(heads=heads, order=order, layers=layers)
        if order is None:
            raise ValueError("GNAN+ needs a Chebyshev order.")
        check_choice("norm", norm, NORMS)
        if without is not None:
            check_choice("ingredient", without, INGREDIENTS)
        if hidden_channels % heads:
            raise ValueError(f"{heads} heads cannot share a width of {hidden_channels} equally.")
        self.dropout, self.input_dropout, self.without = dropout, input_dropout, without
        self.evenness = evenness
        self.structure = 0 if without == "signature" else structure / (order + 1) ** 0.5
        walks = WalkFilter(heads, order).requires_grad_(without != "learned-filter")
        distinct = layers if without == "shared-weights" else min(layers, 2)
        options = {"order": order, "k": k, "candidates": candidates, "filter": walks}
        self.convs = nn.ModuleList(
            _PlusConv(inputs, hidden_channels, heads, without != "own-path", **options)
            for inputs in [in_channels] + [hidden_channels] * (distinct - 1)
        )
        make_norm = NORMS["none" if without == "normalisation" else norm]
        self.norms = nn.ModuleList(make_norm(hidden_channels) for _ in range(layers))
        self.from_signature = nn.Parameter(torch.zeros(order + 1, hidden_channels))
        self.classifier = LinearLayer(hidden_channels, out_channels)
        # For the node itself, its signature, and each head.
        self.register_buffer("gains", torch.ones(2 + heads))
        # The signature's deviations and means on the training graph.
        self.register_buffer("standard", torch.tensor([[1.0], [0.0]]).repeat(1, order + 1))

    def reset_parameters(self) -> None:
        """Draw every parameter afresh, and forget the calibration."""
        for child in self.children():
            reset(child)
        for zeros in (self.from_signature, self.standard[1]):
            nn.init.zeros_(zeros)
        for ones in (self.gains, self.standard[0]):
            nn.init.ones_(ones)

    @property
    def first(self) -> _PlusConv:
        """The first layer, whose filter serves them all."""
        assert isinstance(self.convs[0], _PlusConv)
        return self.convs[0]

    @untraced
    def attention(self, edge_index: Tensor, num_nodes: int) -> TopKAttention:
        """Whom each head chooses, and with what weights."""
        graph = self.first._graph(graph_input(edge_index, num_nodes, None, None))
        ranking = self.first.coefficients()
        attention = TopKAttention(self.first._selector(graph)(ranking)[0], ranking)
        if self.without != "wavelet-weights":
            coefficients, with_self = self.first.filter.coefficients(), not self.first.own
            attention = WaveletAttention(attention.choice, coefficients, with_self, self.evenness)
        attention.weights = attention.weights * self.gains[2:, None].cpu()
        return attention

    @untraced
    def signature(self, edge_index: Tensor, num_nodes: int) -> Tensor:
        """``[N, order + 1]`` signatures, standardised as on the training graph."""
        raw = self.first.derived("signature", signature, edge_index, num_nodes)
        return (raw.to(self.standard) - self.standard[1]) / self.standard[0]

    def calibrate(self, x: Features, edge_index: Tensor, nodes: Tensor, labels: Tensor) -> None:
        """Scale each path by the :func:`evidence` that it bears on the training nodes' labels.

        A head that leads to unrelated nodes then starts, and learns, at a fraction of the scale.

        Args:
            nodes: The training nodes, as numbers or as a mask.
            labels: Their classes.
        """
        self.first.check_input(x)
        x, count = sparse_if_faster(x), x.shape[0]
        nodes = torch.arange(count, device=nodes.device)[nodes]
        if nodes.shape != labels.shape or not len(labels) or labels.min() < 0:
            raise ValueError(
                f"Give one class, from 0 on, for each training node. There are {nodes.numel()} "
                f"nodes, and labels has shape {list(labels.shape)}."
            )
        with torch.no_grad():
            self.gains.fill_(1)
            raw = self.first.derived("signature", signature, edge_index, count)
            spread, mean = torch.std_mean(raw, dim=0, correction=0)
            # On a regular graph the only spread is rounding error.
            self.standard.copy_(torch.stack([spread.clamp(min=0.01), mean]))
            shapes, attention = self.signature(edge_index, count), self.attention(edge_index, count)
        if self.without == "gains":
            return
        strengths = torch.cat(
            [
                evidence(x, lambda values: values[nodes, None], labels),
                evidence(shapes, lambda values: values[nodes, None], labels),
                evidence(x, lambda values: attention.aggregate(values, 0)[nodes], labels),
            ]
        ).clamp(min=1)
        least = len(nodes) / (len(nodes) + AMPLE * x.shape[1])
        self.gains.copy_((strengths / strengths.max()).clamp(min=least))

    def forward(self, x: Features, edge_index: Tensor) -> Tensor:
        """``[N, out_channels]`` logits."""
        self.first.check_input(x)
        count, attention = x.shape[0], self.attention(edge_index, x.shape[0])
        x = drop_features(sparse_if_faster(x), self.input_dropout * self.training)
        for depth, norm in enumerate(self.norms):
            conv: Any = self.convs[min(depth, len(self.convs) - 1)]
            out = conv(x, edge_index, attention=attention)
            if conv.own:
                own = conv.own(for_products(x))
                out = own.add_(out) if depth else out.addcmul(own, self.gains[0])
            if not depth:
                weights = self.from_signature * (self.structure * self.gains[1])
                out = out.addmm(self.signature(edge_index, count), weights)
            elif self.without != "residuals":
                out = out + x
            x = drop(norm(out).relu_(), self.dropout * self.training)
        logits: Tensor = self.classifier(x)
        return logits

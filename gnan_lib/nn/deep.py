"""Baselines worth tuning: stacks of any depth, with residuals and normalisation, and GPR-GNN."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric import nn as pyg

from gnan_lib.choices import check_choice
from gnan_lib.nn.baselines import GCNLayer, GlorotModule, LinearLayer, SAGELayer, fused, glorot, mlp
from gnan_lib.spectral.cache import GraphCache
from gnan_lib.spectral.dropout import dropout as drop
from gnan_lib.spectral.gather import Features, drop_features
from gnan_lib.spectral.walks import Heads, adjacency

NORMS: dict[str, Callable[[int], nn.Module]] = {
    "none": nn.Identity,
    "layer": nn.LayerNorm,
    # Every step sees the whole graph, so an average over past steps would only lag behind.
    "batch": partial(nn.BatchNorm1d, momentum=1.0),
}


@dataclass(frozen=True)
class _Convolved:
    """Dense rows whose product with a matrix is computed as a 1 × 1 convolution.

    PyTorch sends ``@`` to MKL and convolutions to oneDNN, which is twice as fast on AMD processors.
    The dilation changes no number; without it a single thread gets neither library's fast path.
    """

    rows: Tensor

    def __matmul__(self, weight: Tensor) -> Tensor:
        image = self.rows[None, None].permute(0, 3, 1, 2)
        product = functional.conv2d(image, weight.T[..., None, None], dilation=(2, 1))
        return product.permute(0, 2, 3, 1).reshape(len(self.rows), -1)


def for_products(x: Features) -> Any:
    """``x`` in the form in which ``x @ weight`` is fastest."""
    large = isinstance(x, Tensor) and x.is_cpu and x.size(1) >= 32 and x.numel() >= 2**16
    return _Convolved(x) if isinstance(x, Tensor) and large else x


class Stack(nn.Module):
    """``layers`` times: layer, residual, normalisation, ReLU, dropout. Then a linear classifier.

    Args:
        layer: Makes a module from its input and output widths, to be called as ``(x, graph)``.
        residual: From the second layer on, add each layer's input to its output.
    """

    def __init__(
        self,
        layer: Callable[[int, int], nn.Module],
        inputs: int,
        classes: int,
        hidden: int,
        layers: int,
        dropout: float,
        input_dropout: float,
        norm: str,
        residual: bool,
    ) -> None:
        super().__init__()
        check_choice("norm", norm, NORMS)
        widths = [inputs] + [hidden] * (layers - 1)
        self.layers = nn.ModuleList(layer(width, hidden) for width in widths)
        self.norms = nn.ModuleList(NORMS[norm](hidden) for _ in widths)
        self.classifier = LinearLayer(hidden, classes)
        self.dropout, self.input_dropout, self.residual = dropout, input_dropout, residual

    def forward(self, x: Features, graph: Any, edge_weight: Tensor | None = None) -> Any:
        x = drop_features(x, self.input_dropout * self.training)
        # GCN's loops weigh 1, so the edges should on average, whatever their unit.
        weights = [] if edge_weight is None else [(edge_weight / edge_weight.mean()).nan_to_num()]
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            out = layer(for_products(x), graph, *weights)
            out = norm(out + x if self.residual and depth else out)
            x = drop(out.relu_(), self.dropout * self.training)
        return self.classifier(x)


deep_mlp, deep_graphsage = partial(Stack, LinearLayer), partial(Stack, SAGELayer)


class _DirectedGCN(GlorotModule):
    """Dir-GNN's layer (Rossi et al., 2023): weights for a node's sources, and for its targets."""

    copies = 2

    def __init__(self, inputs: int, outputs: int, outgoing: float) -> None:
        super().__init__()
        self.weight, self.bias = glorot(inputs, outputs, 2), nn.Parameter(torch.zeros(1, outputs))
        self.outgoing, self._cache = outgoing, GraphCache()

    def forward(self, x: Features, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        sources, targets = (x @ self.weight).chunk(2, 1)
        given = edge_index, len(sources), edge_weight
        heads = self._cache.on(*given).shared(
            (Heads, sources.dtype), lambda: Heads.of(adjacency(*given, True), True, sources)
        )
        return (heads.first @ sources).lerp(heads.second @ targets, self.outgoing) + self.bias


class _WithSkip(nn.Module):
    def __init__(self, layer: Callable[[int, int], nn.Module], inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv, self.skip = layer(inputs, outputs), LinearLayer(inputs, outputs)

    def forward(self, x: Features, *graph: Tensor) -> Any:
        return self.conv(x, *graph) + x @ self.skip.weight


def deep_gcn(
    inputs: int,
    classes: int,
    residual: bool,
    directed: bool = False,
    outgoing: float = 0.5,
    **settings: Any,
) -> nn.Module:
    """A GCN layer has no weights for the node alone, so its residual is a learned linear map.

    That is the form with which Luo et al. (2024) report their tuned GCN.

    Args:
        outgoing: If ``directed``, the share of a node's targets in a layer, against its sources.
    """
    layer: Any = partial(_DirectedGCN, outgoing=outgoing) if directed else GCNLayer
    layer = partial(_WithSkip, layer) if residual else layer
    return Stack(layer, inputs, classes, residual=False, **settings)


class GeneralisedPageRank(nn.Module):
    """Σ γ_k Â^k x, with γ learned from personalised PageRank's weights (Chien et al., 2021)."""

    def __init__(self, hops: int, teleport: float, dropout: float) -> None:
        super().__init__()
        self.start = (1 - teleport) ** torch.arange(hops + 1.0)
        self.start[:-1] *= teleport
        self.weights, self.dropout = nn.Parameter(self.start.clone()), dropout
        self.step = fused(pyg.GCNConv(1, 1, cached=True, bias=False), projected=("lin",))

    def reset_parameters(self) -> None:
        self.weights.detach().copy_(self.start)

    def undecayed(self) -> list[nn.Parameter]:
        """As in the authors' code, γ has no weight decay."""
        return [self.weights]

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        powers = [drop(x, self.dropout * self.training)]
        for _ in range(len(self.weights) - 1):
            powers.append(self.step(powers[-1], edge_index))
        return torch.tensordot(self.weights, torch.stack(powers), 1)  # type: ignore[no-any-return]


def gpr_gnn(
    inputs: int,
    classes: int,
    hidden: int,
    dropout: float,
    hops: int,
    teleport: float,
    propagation_dropout: float,
) -> nn.Module:
    propagation = GeneralisedPageRank(hops, teleport, propagation_dropout)
    return mlp(inputs, classes, hidden, dropout, propagation)

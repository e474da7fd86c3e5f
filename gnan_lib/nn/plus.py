"""GNAN+, a model of our own: what the study found to work in GNAN, on fixed sparse operators."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gnan_lib.choices import check_choice, check_counts
from gnan_lib.nn.baselines import LinearLayer
from gnan_lib.nn.conv_input import graph_input, node_count
from gnan_lib.nn.deep import NORMS, for_products
from gnan_lib.nn.evidence import Labelled
from gnan_lib.nn.gnan import reset, untraced
from gnan_lib.nn.ingredients import INGREDIENTS
from gnan_lib.spectral import walks
from gnan_lib.spectral.cache import GraphCache
from gnan_lib.spectral.dropout import dropout as drop
from gnan_lib.spectral.gather import Features, SparseRows, drop_features, sparse_if_faster

AMPLE = 100
"""With this many training nodes a feature, evidence damps no path by more than half.

The evidence is linear, and misses features that matter only jointly, as Minesweeper's do. Damping
guards against memorising, so it fades where there are labels enough to learn from.
"""
WIDE = 100
"""With fewer features than this, none can be spared, and input dropout shrinks in proportion."""
FAINT = 0.05
"""Homophily below this is not worth the time that smoothing takes."""


class Reading(NamedTuple):
    """How a model reads edges. These are Python's numbers, so that no pass waits for a GPU.

    Attributes:
        weighted: Whether it reads weights; they are then raised to ``power``.
        smoothing: The share of a node's logits that comes from its neighbourhood.
    """

    directed: bool = False
    weighted: bool = True
    power: float = 1.0
    smoothing: float = 0.0


class _Operators(NamedTuple):
    heads: walks.Heads
    smoother: SparseRows
    signature: Tensor


class _Layer(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.own = LinearLayer(inputs, width)
        self.weight = nn.Parameter(torch.empty(inputs, width // 2))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.own.reset_parameters()
        nn.init.uniform_(self.weight, -(len(self.weight) ** -0.5), len(self.weight) ** -0.5)


class GNANPlus(nn.Module):
    """A node classifier whose layers read the node itself, its neighbours, and theirs.

    The first layer also reads a signature of the graph around each node, and later layers share
    their weights. Call :meth:`calibrate` once before training; ``fit`` does.

    Args:
        hidden_channels: The width of a layer, which its two heads share equally.
        layers: How many layers come before the linear classifier.
        order: How many steps smooth the logits, where neighbours tend to agree.
        norm: ``none``, ``layer`` or ``batch``; more than three layers usually need ``batch``.
        structure: The scale of the signature among the inputs.
        evenness: From 0 to 1, at which the first layer's heads pass on as much as the node's own
            path does, whatever its degree.
        directed: Whether the heads are a node's sources and its targets, instead of one hop and
            two. By default, calibration decides.
        without: An ingredient to leave out, for an ablation.

    Example:
        >>> model = GNANPlus(8, 16, 3)
        >>> model(torch.randn(3, 8), torch.tensor([[0, 1], [1, 2]])).shape
        torch.Size([3, 3])
    """

    gains: Tensor
    """Of the node itself, its signature, the first layer's two heads, and the later layers'."""
    boosts: Tensor
    standard: Tensor

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        layers: int = 2,
        order: int = 4,
        norm: str = "none",
        structure: float = 1.0,
        evenness: float = 1.0,
        directed: bool | None = None,
        without: str | None = None,
    ) -> None:
        super().__init__()
        check_counts(in_channels=in_channels, hidden_channels=hidden_channels)
        check_counts(order=order or 0, layers=layers)
        check_choice("norm", norm, NORMS)
        if without is not None:
            check_choice("ingredient", without, INGREDIENTS)
        if hidden_channels % 2:
            raise ValueError(f"Two heads cannot share a width of {hidden_channels} equally.")
        self.in_channels, self.order = in_channels, order
        self.directed, self.without = directed, without
        self.dropout, self.input_dropout = dropout, input_dropout * min(1, in_channels / WIDE)
        self.evenness = 0 if without == "evenness" else evenness
        self.structure = 0 if without == "signature" else structure / 2
        distinct = layers if without == "shared-weights" else min(layers, 2)
        widths = [in_channels] + [hidden_channels] * (distinct - 1)
        self.convs = nn.ModuleList(_Layer(inputs, hidden_channels) for inputs in widths)
        make_norm = NORMS["none" if without == "normalisation" else norm]
        self.norms = nn.ModuleList(make_norm(hidden_channels) for _ in range(layers))
        self.from_signature = nn.Parameter(torch.zeros(6, hidden_channels))
        self.classifier = LinearLayer(hidden_channels, out_channels)
        self.register_buffer("gains", torch.empty(6))
        self.register_buffer("boosts", torch.empty(2))  # What evenness gives each head as a whole.
        self.register_buffer("standard", torch.empty(2, 6))  # The signature's deviations and means.
        self._cache = GraphCache()
        self._forget()

    def _forget(self) -> None:
        self.reading = Reading(directed=bool(self.directed))
        for ones in (self.gains, self.boosts, self.standard[0]):
            nn.init.ones_(ones)
        nn.init.zeros_(self.standard[1])
        self.gains[{"own-path": [0], "two-hops": [3, 5]}.get(self.without or "", [])] = 0

    def reset_parameters(self) -> None:
        """Draw every parameter afresh, and forget the calibration."""
        for child in self.children():
            reset(child)
        nn.init.zeros_(self.from_signature)
        self._forget()

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.reading, dtype=torch.float64, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        directed, weighted, power, smoothing = state.tolist()
        self.reading = Reading(bool(directed), bool(weighted), power, smoothing)

    def _operators(self, edge_index: Tensor, count: int, edge_weight: Tensor | None) -> _Operators:
        (directed, weighted, power, _), like = self.reading, self.gains
        edge_index, _, _, edge_weight = graph_input(edge_index, count, None, edge_weight)
        if edge_index.device != like.device:
            raise ValueError(f"edge_index is on {edge_index.device}, the model on {like.device}.")
        graph = self._cache.on(edge_index, count, edge_weight if weighted else None)

        def build() -> _Operators:
            given = walks.adjacency(edge_index, count, graph.edge_weight, directed=False)
            matrix = both_ways = walks.to_power(given, power)
            more = np.full((count, 2), np.nan)
            if directed:
                matrix = walks.adjacency(edge_index, count, graph.edge_weight, directed=True)
                more[:, 0] = walks.lean(matrix)
                matrix = walks.to_power(matrix, power)
            if graph.edge_weight is not None:
                more[:, 1] = np.log(walks.mean_weights(given))
            return _Operators(
                walks.Heads.of(matrix, directed, like),
                walks.as_rows(walks.normalised(walks.with_loops(both_ways)), like),
                like.new_tensor(np.hstack([walks.shape_around(both_ways), more])),
            )

        return graph.shared((_Operators, directed, power, like.dtype), build)

    def _signature(self, operators: _Operators) -> Tensor:
        """Standardised as on the training graph. What a node lacks counts as average."""
        return ((operators.signature - self.standard[1]) / self.standard[0]).nan_to_num_()

    def _first_scales(self, heads: walks.Heads) -> Tensor:
        return heads.lengths**-self.evenness * (self.gains[2:4] * self.boosts)[:, None]

    def _checked(self, x: Features) -> Features:
        node_count(x)
        if len(x.shape) != 2 or x.shape[1] != self.in_channels:
            raise ValueError(f"x must have shape [N, {self.in_channels}], not {list(x.shape)}.")
        return sparse_if_faster(x)

    @torch.no_grad()
    def calibrate(
        self,
        x: Features,
        edge_index: Tensor,
        nodes: Tensor,
        labels: Tensor,
        edge_weight: Tensor | None = None,
    ) -> None:
        """Let the training labels decide how to read the edges, and how far to trust each path.

        Direction and weights are read only on clear evidence; otherwise the model is exactly that
        of the plain graph. A path that bears little on the labels starts, and learns, at a
        fraction of the scale.

        Args:
            nodes: The training nodes, as numbers or as a mask.
            labels: Their classes.
        """
        x, count = self._checked(x), x.shape[0]
        nodes = torch.arange(count, device=nodes.device)[nodes]
        if nodes.shape != labels.shape or not len(labels) or labels.min() < 0:
            raise ValueError(
                f"Give one class, from 0 on, for each training node. There are {nodes.numel()} "
                f"nodes, and labels has shape {list(labels.shape)}."
            )
        self._forget()
        edge_index, _, _, edge_weight = graph_input(edge_index, count, None, edge_weight)
        known, directed = Labelled(x, nodes, labels), self.directed
        if directed is None:
            directed = known.direction_matters(edge_index, edge_weight)
        power = known.best_power(
            walks.adjacency(edge_index, count, edge_weight, directed), directed
        )
        weights = None if power is None else edge_weight
        both_ways = walks.adjacency(edge_index, count, weights, directed=False)
        alike = known.homophily(walks.to_power(both_ways, power or 0))
        smoothing = alike if alike >= FAINT and self.without != "smoothing" else 0.0
        self.reading = Reading(directed, power is not None, power or 0.0, smoothing)
        self._set_gains(known, self._operators(edge_index, count, edge_weight))

    def _set_gains(self, known: Labelled, operators: _Operators) -> None:
        heads, mean = operators.heads, operators.signature.nanmean(0).nan_to_num()
        spread = (operators.signature - mean).square().nanmean(0).sqrt().nan_to_num(1)
        # On a regular graph the only spread is rounding error.
        self.standard.copy_(torch.stack([spread.clamp(min=0.01), mean]))
        even, (_, width) = heads.lengths**-self.evenness, known.x.shape
        probe = torch.randn(width, 64, generator=torch.Generator().manual_seed(0), device="cpu")
        values = known.x @ probe.to(known.like)
        sizes = torch.linalg.vector_norm(heads(values) * even, dim=(0, 2)) / values.norm()
        self.boosts.copy_(sizes.nan_to_num().where(sizes > 1e-3, 1) ** -self.evenness)
        if self.without != "gains":
            shapes = Labelled(self._signature(operators), known.nodes, known.labels)
            parts = [known.evidence(), shapes.evidence() * bool(self.structure)]
            parts += [known.evidence(lambda values: heads(values) * even), known.evidence(heads)]
            strengths = (torch.cat(parts) * self.gains.cpu()).clamp(min=1)
            least = len(known.nodes) / (len(known.nodes) + AMPLE * width)
            gains = (strengths / strengths.max()).square().clamp(min=least)
            self.gains *= gains.to(self.gains.dtype).to(self.gains.device)
        self.gains[2:] *= 1 - self.reading.smoothing  # Smoothing does that share of their work.

    @untraced
    def forward(self, x: Features, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """``[N, out_channels]`` logits. An edge leads from ``edge_index[0]`` to ``[1]``."""
        x = drop_features(self._checked(x), self.input_dropout * self.training)
        operators = self._operators(edge_index, x.shape[0], edge_weight)
        for depth, norm in enumerate(self.norms):
            conv: Any = self.convs[min(depth, len(self.convs) - 1)]
            rows = for_products(x)
            out, messages = conv.own(rows), operators.heads(rows @ conv.weight)
            if not depth:
                weights = self.from_signature * (self.structure * self.gains[1])
                out.mul_(self.gains[0]).addmm_(self._signature(operators), weights)
            elif self.without == "own-path":
                out = x.clone()  # type: ignore[union-attr]
            elif self.without != "residuals":
                out += x
            scales = self.gains[4:, None] if depth else self._first_scales(operators.heads)
            out += messages.mul_(scales).flatten(1)
            x = drop(norm(out).relu_(), self.dropout * self.training)
        smooth = logits = self.classifier(x)
        for _ in range(self.order if self.reading.smoothing else 0):
            smooth = logits.lerp(operators.smoother @ smooth, self.reading.smoothing)
        return smooth  # type: ignore[no-any-return]

    @torch.enable_grad()
    def head_weights(
        self, edge_index: Tensor, num_nodes: int, rows: Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        """``[2, len(rows), N]``: the weight that these nodes' first layer gives every node."""
        heads = self._operators(edge_index, num_nodes, edge_weight).heads
        probe = self.gains.new_zeros(num_nodes, len(rows), requires_grad=True)
        sums = (heads(probe) * self._first_scales(heads))[rows].diagonal(dim1=0, dim2=2).sum(1)
        weights = [torch.autograd.grad(each, probe, retain_graph=True)[0].T for each in sums]
        # A node's own weight is zero but for rounding.
        return torch.stack(weights).scatter(2, rows.expand(2, -1)[..., None], 0)

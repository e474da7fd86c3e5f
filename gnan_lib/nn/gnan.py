"""Global node attention from learned spectral filters."""

import copy
import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gnan_lib.choices import check_counts
from gnan_lib.kernels import jit
from gnan_lib.nn.conv_input import GraphInput, graph_input, node_count
from gnan_lib.spectral.attention import Attention, TopKAttention
from gnan_lib.spectral.basis import Basis, ListedBasis
from gnan_lib.spectral.blocks import STORED_WEIGHTS, DenseTopK
from gnan_lib.spectral.cache import GraphCache, KnownGraph
from gnan_lib.spectral.eigen import DenseAttention, Spectrum
from gnan_lib.spectral.filters import MLPFilter, chebyshev_coefficients, without_noise
from gnan_lib.spectral.gather import Features, drop_features, sparse_if_faster
from gnan_lib.spectral.threshold import Sieve, ThresholdAttention
from gnan_lib.spectral.topk import Selector, candidate_list

untraced: Any = torch.compiler.disable  # torch.compile cannot follow Numba or the graph cache.
_FUSED_OUTPUTS = 16
"""With more classes, a matrix product beats taking the hidden layer a node at a time."""
_INTERCEPTS = (
    "forward",
    *(f"_{way}ward{when}_hooks" for way in ("for", "back") for when in ("", "_pre")),
)


def reset(module: nn.Module) -> None:
    """As PyG's ``reset``, which this file does without because importing PyG takes seconds."""
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()  # type: ignore[operator]
    else:
        for child in module.children():
            reset(child)


class GNANConv(nn.Module):
    """Each node attends to the nodes where its wavelet is largest, near or far (Equations 3–6).

    Head h has a filter g_h and wavelets Ψ_h = g_h(L). Its output for node v is Σ_u a_vu x_u W,
    where a_v is the softmax of the entries of ψ_v that survive: the ``k`` largest, or those above
    ``threshold``. All heads share W. There is no bias and no activation.

    The graph is read as undirected, without loops or duplicate edges. Nodes more than ``order``
    hops apart are never attended, so a row may have fewer than ``k`` entries. Nodes tied at rank
    k share the remaining places equally; a tie at ψ = 0 is left out, and a node that is left with
    nothing attends to itself. With a threshold, a node with nothing above it attends uniformly to
    its own graph.

    Args:
        in_channels: Size of each input row, or -1 to take it from the first call.
        out_channels: Size of each head's output.
        heads: Number of filters.
        order: Degree of the Chebyshev approximation; ``None`` for an eigendecomposition, which has
            no hop limit and suits small graphs.
        k: Nodes attended to (GNAN-K); 10 unless a threshold is given.
        threshold: Attend wherever ψ exceeds this instead (GNAN-T).
        dropout: Rate for both the inputs and the attention weights.
        concat: Join the heads' outputs; otherwise average them.
        candidates: Choose the top k among only this many nearby nodes, fixed in advance. This is
            a different model, which takes linear time; the default is exact.
        filter: A module from ``[S, 1]`` frequencies to ``[S, heads]``; by default an MLP.

    Example:
        >>> conv = GNANConv(8, 16, heads=4, k=2)
        >>> conv(torch.randn(3, 8), torch.tensor([[0, 1], [1, 2]])).shape
        torch.Size([3, 64])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 4,
        order: int | None = 16,
        k: int | None = None,
        *,
        threshold: float | None = None,
        dropout: float = 0.0,
        concat: bool = True,
        candidates: int | None = None,
        filter: nn.Module | None = None,
    ) -> None:
        super().__init__()
        check_counts(in_channels=None if in_channels == -1 else in_channels, heads=heads)
        check_counts(out_channels=out_channels, order=order, k=k, candidates=candidates)
        if threshold is None:
            k = k or 10
        elif k is not None:
            raise ValueError("Give k or threshold, not both.")
        elif math.isnan(threshold):
            raise ValueError("threshold must be a number, not NaN.")
        if candidates is not None and (k is None or order is None):
            raise ValueError("candidates needs top-k attention and a Chebyshev order.")
        if candidates is not None and k is not None and candidates < k:
            raise ValueError(f"candidates={candidates} is too few to choose k={k} from.")
        if not 0 <= dropout <= 1:
            raise ValueError(f"dropout must lie between 0 and 1, not {dropout}.")
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        self.order, self.k, self.threshold, self.candidates = order, k, threshold, candidates
        self.dropout, self.concat = dropout, concat
        self.weight: Any = nn.UninitializedParameter()
        self._size_weight(in_channels)
        self.filter = MLPFilter(heads) if filter is None else filter
        # A filter of the user's may not know how to reset itself.
        self._first_filter = filter and copy.deepcopy(filter.state_dict())
        self._cache = GraphCache()
        if "torch_geometric" in sys.modules:
            from gnan_lib.nn.edge_masks import NoEdgeMasks

            self.edge_masks = NoEdgeMasks()

    def _size_weight(self, in_channels: int) -> None:
        if in_channels > 0 and nn.parameter.is_lazy(self.weight):
            self.in_channels = in_channels
            with torch.inference_mode(False):
                self.weight.materialize((in_channels, self.out_channels))
            nn.init.xavier_uniform_(self.weight)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        lazy = nn.parameter.is_lazy(self.weight)  # It cannot be detached yet.
        super()._save_to_state_dict(destination, prefix, keep_vars or lazy)

    def _load_from_state_dict(self, state: Any, prefix: str, *arguments: Any) -> None:
        if (saved := state.get(f"{prefix}weight")) is not None and not nn.parameter.is_lazy(saved):
            self._size_weight(len(saved))
        super()._load_from_state_dict(state, prefix, *arguments)

    def reset_parameters(self) -> None:
        """Draw W and the filter's parameters afresh; any that cannot be go back to their start."""
        if not nn.parameter.is_lazy(self.weight):
            nn.init.xavier_uniform_(self.weight)
        if self._first_filter:
            self.filter.load_state_dict(self._first_filter, strict=False)
        reset(self.filter)

    def response(self, frequencies: Tensor) -> Tensor:
        """The filters at ``[S]`` or ``[S, 1]`` frequencies in [0, 2], as ``[S, heads]``."""
        frequencies = frequencies[:, None] if frequencies.dim() == 1 else frequencies
        response: Tensor = self.filter(frequencies.to(self.weight.device, self.weight.dtype))
        if response.shape != (len(frequencies), self.heads):
            raise ValueError(
                f"The filter must map [S, 1] frequencies to [S, {self.heads}], one column a head, "
                f"but it mapped {list(frequencies.shape)} to {list(response.shape)}."
            )
        return response.to(self._precision)

    @property
    def _precision(self) -> torch.dtype:
        return torch.promote_types(self.weight.dtype, torch.float32)

    def coefficients(self) -> Tensor:
        """``[heads, order + 1]`` numbers c with Ψ_h = Σ c_hi T_i(L − I)."""
        if self.order is None:
            raise ValueError("A layer with order=None has no Chebyshev coefficients.")
        series = chebyshev_coefficients(
            self.response, self.order, self._precision, self.weight.device
        )
        return without_noise(series) if self.k else series

    def check_input(self, x: Features) -> None:
        self._size_weight(x.shape[-1])
        if len(x.shape) != 2 or x.shape[1] != self.in_channels:
            raise ValueError(f"x must have shape [N, {self.in_channels}], not {list(x.shape)}.")

    def project(self, x: Features) -> Tensor:
        """x W, after input dropout. Wide features that are mostly zeros are treated as sparse."""
        self.check_input(x)
        return drop_features(sparse_if_faster(x), self.dropout * self.training) @ self.weight

    @untraced
    def forward(
        self,
        x: Features,
        edge_index: Any,
        batch: Tensor | None = None,
        *,
        edge_weight: Tensor | None = None,
        return_attention_weights: bool | None = False,
        attention: Attention | None = None,
    ) -> Any:
        """``[N, in_channels]`` to ``[N, heads * out_channels]``.

        Args:
            edge_index: ``[2, E]``, or a sparse ``[N, N]`` adjacency matrix.
            batch: Each node's graph, as in PyG. Floats in this place are read as ``edge_weight``.
            edge_weight: The adjacency matrix's entries, ``[E]``, none of them negative.
            return_attention_weights: Also return ``(index, weights)`` as ``GATConv`` does, but
                before dropout: node ``index[1, p]`` pays ``weights[p, head]`` to ``index[0, p]``.
            attention: What to attend by, if it was computed together with other layers'.
        """
        if attention is None:
            (attention,) = attend([self], edge_index, node_count(x), batch, edge_weight)
        out = attention.aggregate(self.project(x), self.dropout * self.training)
        out = out.flatten(1) if self.concat else out.mean(1)
        if not return_attention_weights:
            return out
        matrix = attention.matrix()
        head, payer, receiver = matrix.indices()
        pairs, pair = (payer * len(out) + receiver).unique(return_inverse=True)
        weights = out.new_zeros(len(pairs), self.heads).index_put(
            (pair, head), matrix.values().to(out)
        )
        return out, (torch.stack([pairs % len(out), pairs // len(out)]), weights)

    def attention(
        self,
        edge_index: Tensor,
        num_nodes: int,
        batch: Tensor | None = None,
        *,
        edge_weight: Tensor | None = None,
        rows: Tensor | None = None,
    ) -> Tensor:
        """Sparse COO ``[heads, N, N]``, before dropout. Row v says whom v attends to.

        Args:
            rows: Fill in only these nodes' rows. A threshold or a tie can make a row very long.
        """
        (attention,) = attend([self], edge_index, num_nodes, batch, edge_weight)
        return attention.matrix(rows).to(self.weight.dtype)

    def _graph(self, given: GraphInput) -> KnownGraph:
        if given.edge_index.device != self.weight.device:
            raise ValueError(
                f"edge_index is on {given.edge_index.device}, the layer on {self.weight.device}."
            )
        return self._cache.on(given.edge_index, given.num_nodes, given.edge_weight)

    def _basis(self, graph: KnownGraph) -> Basis:
        assert self.order is not None
        key = self.order, self._precision
        return graph.shared(
            key, lambda: Basis(graph.edge_index, graph.num_nodes, *key, graph.edge_weight)
        )

    def _selector(self, graph: KnownGraph) -> Selector:
        basis, k, limit = self._basis(graph), self.k, self.candidates
        assert k is not None
        return graph.shared(
            (basis, k, limit),
            lambda: Selector(basis, k, candidate_list(basis, limit) if limit else None),
        )

    def _blocks(self, graph: KnownGraph, filters: Tensor) -> Basis | None:
        """What tensor code would attend over, or None if the kernels are to choose the top k."""
        basis, heads = self._basis(graph), len(filters)
        if self.candidates:
            if jit.on_host(filters):
                return None
            listed = self._selector(graph).shortlist
            return graph.shared((basis, self.candidates), lambda: ListedBasis(basis, listed))
        basis.require_exact()
        if self.k and (
            jit.compiled(filters, graph.num_nodes) or basis.pairs * heads > STORED_WEIGHTS
        ):
            return None  # Even for a GPU, on which it would take dozens of passes over every pair.
        return basis

    def _by_spectrum(self, graph: KnownGraph, batch: Tensor | None) -> Attention:
        spectrum = graph.shared(
            "spectrum", lambda: Spectrum(graph.edge_index, graph.num_nodes, graph.edge_weight)
        )
        # Equal eigenvalues need the very same response, or Ψ would depend on the solver's basis.
        distinct, which = spectrum.frequencies[:, 0].to(self._precision).unique(return_inverse=True)
        wavelets = spectrum.wavelets(self.response(distinct)[which])
        return DenseAttention(
            wavelets, spectrum.connected, self.k, self.threshold, batch, self._precision
        )

    def extra_repr(self) -> str:
        options = ("heads", "order", "k", "threshold", "candidates", "dropout")
        given = (f"{name}={value}" for name in options if (value := getattr(self, name)))
        return ", ".join([f"{self.in_channels}, {self.out_channels}", *given])


@untraced
def attend(
    layers: Sequence[GNANConv],
    edge_index: Tensor,
    num_nodes: int,
    batch: Tensor | None = None,
    edge_weight: Tensor | None = None,
) -> list[Attention]:
    """Each layer's attention on a graph. Layers that select alike do so in one pass."""
    given = graph_input(edge_index, num_nodes, batch, edge_weight)
    if len({(c.order, c.k, c.threshold, c.candidates) for c in layers}) > 1:
        return [attend([layer], *given)[0] for layer in layers]
    lead = layers[0]
    graph, latest = lead._graph(given), lead._cache.latest

    with torch.autocast(edge_index.device.type, enabled=False):
        if lead.order is None or not num_nodes:
            return [layer._by_spectrum(graph, given.batch) for layer in layers]

        filters, heads = [layer.coefficients() for layer in layers], [c.heads for c in layers]
        joined = torch.cat(filters)
        if basis := lead._blocks(graph, joined):

            def shared(make: Callable[[Tensor], Any]) -> Any:
                if not jit.on_host(joined):  # Comparing two filters would wait for a device.
                    return make(joined)
                return latest((basis, lead.k, lead.threshold, *heads), joined, make)

            if (threshold := lead.threshold) is None:
                assert lead.k
                kept = shared(lambda _: [{} for _ in filters])
                return [
                    DenseTopK(basis, c, given.batch, own, lead.k)
                    for c, own in zip(filters, kept, strict=True)
                ]
            sieve = shared(partial(Sieve, basis, threshold=threshold))
            return [
                ThresholdAttention(basis, c, given.batch, sieve, slice(end - len(c), end))
                for c, end in zip(filters, accumulate(heads), strict=True)
            ]

        selector, training = lead._selector(graph), joined.requires_grad
        choices = latest((selector, *heads), joined, lambda c: selector(c, heads, training))
        return [TopKAttention(*pair) for pair in zip(choices, filters, strict=True)]


def _plain(layer: GNANConv) -> bool:
    """Whether nothing would notice if this layer were not called, as a hook or a subclass would."""
    hooked = any(map(vars(layer).get, _INTERCEPTS))
    everywhere = nn.modules.module._has_any_global_hook()  # type: ignore[no-untyped-call]
    return type(layer) is GNANConv and not (hooked or everywhere)


class GNAN(nn.Module):
    """The paper's network: a multi-head layer, then a one-head layer, each followed by ELU.

    Args:
        hidden_channels: Units a head in the first layer.
        layers: 2, or 1 for a single multi-head layer whose heads are averaged.

    The other arguments are :class:`GNANConv`'s.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        heads: int = 4,
        order: int | None = 16,
        k: int | None = None,
        dropout: float = 0.0,
        *,
        threshold: float | None = None,
        candidates: int | None = None,
        layers: int = 2,
    ) -> None:
        super().__init__()
        if layers not in (1, 2):
            raise ValueError(f"layers must be 1 or 2, not {layers!r}.")
        shapes = {
            1: [(in_channels, out_channels, heads)],
            2: [(in_channels, hidden_channels, heads), (heads * hidden_channels, out_channels, 1)],
        }[layers]
        self.convs = nn.ModuleList(
            GNANConv(
                *shape,
                order=order,
                k=k,
                threshold=threshold,
                dropout=dropout,
                concat=layers == 2,
                candidates=candidates,
            )
            for shape in shapes
        )

    @property
    def layers(self) -> list[GNANConv]:
        """The layers, first to last."""
        return [conv for conv in self.convs if isinstance(conv, GNANConv)]

    def reset_parameters(self) -> None:
        """Draw every parameter afresh."""
        reset(self.convs)

    @untraced
    def propagate(
        self, x: Features, attentions: Sequence[Attention], edge_index: Tensor | None = None
    ) -> Tensor:
        """Logits under given attentions, one a layer; this is how ablations act."""
        first, last = (layers := self.layers)[0], layers[-1]
        fusable = len(layers) == 2 and first.concat and last.out_channels <= _FUSED_OUTPUTS
        if fusable and isinstance(attentions[0], TopKAttention) and all(map(_plain, layers)):
            rates = first.dropout * first.training, last.dropout * last.training
            values = attentions[0].fused(first.project(x), last.weight, rates)
            return functional.elu(attentions[1].aggregate(values, rates[1]).flatten(1))
        for layer, attention in zip(layers, attentions, strict=True):
            unseen = not torch.is_grad_enabled() and _plain(layer)
            x = functional.elu(layer(x, edge_index, attention=attention), inplace=unseen)
        assert isinstance(x, Tensor)
        return x

    def forward(
        self,
        x: Features,
        edge_index: Tensor,
        batch: Tensor | None = None,
        *,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """``[N, out_channels]`` logits. The arguments are :meth:`GNANConv.forward`'s."""
        attentions = attend(self.layers, edge_index, node_count(x), batch, edge_weight)
        return self.propagate(x, attentions, edge_index)

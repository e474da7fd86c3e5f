"""The three-block GAT classifier that every graph pooling is compared in."""

from collections.abc import Callable, Iterator
from functools import partial
from pkgutil import resolve_name

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv
from torch_geometric.nn.inits import reset
from torch_geometric.utils import remove_self_loops, scatter

from gnan_lib.choices import check_choice
from gnan_lib.methods import GRAPH_METHODS
from gnan_lib.nn.graph_checks import Attention, check_edges
from gnan_lib.nn.graph_pooling import Pooled

WIDTH = 128
BLOCKS = 3
DROPOUT = 0.5

Pooling = Callable[[int, float], nn.Module]
"""Makes a layer from a width and a ratio."""


class GraphClassifier(nn.Module):
    """Three times GAT, ReLU and pooling; their max and mean readouts, summed, feed an MLP.

    Args:
        pooling: A name in ``GRAPH_METHODS``, or a class that is called as theirs are.
            ``no-edges`` is ``self-attention`` shown no edges.
    """

    def __init__(
        self,
        in_channels: int,
        classes: int,
        pooling: str | Pooling = "self-attention",
        ratio: float = 0.8,
    ) -> None:
        super().__init__()
        self.classes, self.ratio, self.uses_edges = classes, ratio, True
        if isinstance(pooling, str):
            check_choice("pooling", pooling, GRAPH_METHODS)
            row = GRAPH_METHODS[pooling]
            pooling = partial(resolve_name(row.constructor), **row.defaults)
            self.uses_edges = row.uses_edges
        self.convs = nn.ModuleList(
            GATConv(WIDTH if block else in_channels, WIDTH) for block in range(BLOCKS)
        )
        self.head = nn.Sequential(
            nn.Linear(2 * WIDTH, WIDTH),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
            nn.Linear(WIDTH, WIDTH // 2),
            nn.ReLU(),
            nn.Linear(WIDTH // 2, classes),
        )
        # Drawn last, so that under one seed every method starts from the same layers and head.
        self.pools = nn.ModuleList(pooling(WIDTH, ratio) for _ in range(BLOCKS))

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def blocks(
        self, x: Tensor, edge_index: Tensor, batch: Tensor | None = None
    ) -> Iterator[tuple[Attention, Pooled]]:
        """Each block's attention, and what its pooling returned."""
        check_edges(edge_index, len(x))
        # Every layer gives each node one self-loop of its own, so given ones must not settle a tie.
        edge_index = remove_self_loops(edge_index)[0] if self.uses_edges else edge_index[:, :0]
        for conv, pool in zip(self.convs, self.pools, strict=True):
            x, attention = conv(x, edge_index, return_attention_weights=True)
            pooled = pool(x.relu(), edge_index, batch=batch, attention=attention)
            x, edge_index, _, batch, _, _ = pooled
            yield attention, pooled

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor, num_graphs: int) -> Tensor:
        """Logits, ``[num_graphs, classes]``."""
        readout, blank = x.new_zeros(num_graphs, 2 * WIDTH), x.new_zeros(num_graphs, WIDTH)
        for _, (kept, _, _, graph, _, _) in self.blocks(x, edge_index, batch):
            index = graph[:, None].expand_as(kept)
            # PyG's own maximum warns on every GPU that lacks its compiled add-on.
            top = blank.scatter_reduce(0, index, kept, "amax", include_self=False)
            readout = readout + torch.cat([top, scatter(kept, graph, 0, num_graphs, "mean")], 1)
        return self.head(readout)

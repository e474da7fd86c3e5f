"""One split of one graph, ready to train on, and the models that can be built for it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gnan_lib.choices import check_choice
from gnan_lib.datasets.authors import listed_edges
from gnan_lib.datasets.node import MASKS, load_relations, simple_edges
from gnan_lib.datasets.table import NODE_SETS
from gnan_lib.methods import NODE_METHODS
from gnan_lib.nn import baselines
from gnan_lib.nn.gnan import GNAN
from gnan_lib.nn.plus import GNANPlus
from gnan_lib.nn.two_hop import TwoHopGNAN
from gnan_lib.spectral.gather import Features, sparse_if_faster
from gnan_lib.training.runtime import float64_device


def column_scale(x: Tensor) -> Tensor | None:
    """Each column's mean and deviation, ``[2, F]`` in float64; None for a bag of words.

    Features count as a bag of words if they are all 0 or 1, or if they are wide, sparse and never
    negative.
    """
    wide_and_sparse = x.size(1) >= 100 and x.count_nonzero() <= x.numel() / 4 and x.min() >= 0
    if wide_and_sparse or bool(((x == 0) | (x == 1)).all()):
        return None
    spread, mean = torch.std_mean(x.double(), dim=0, correction=0)
    return torch.stack([mean, spread.where(spread > 0, 1)])


def scaled(x: Tensor, scale: Tensor | None, row_norm: int) -> Tensor:
    """By a :func:`column_scale`, or else to rows of sum 1 (``row_norm=1``) or of length 1 (2)."""
    if scale is not None:
        return ((x - scale[0]) / scale[1]).to(x.dtype)
    sizes = x.sum(1, keepdim=True) if row_norm == 1 else x.norm(row_norm, dim=1, keepdim=True)
    return x / sizes.clamp(min=1e-12)


def normalise(x: Tensor, row_norm: int = 1) -> Tensor:
    """A bag of words gets unit rows; other features get mean 0 and deviation 1 a column."""
    return scaled(x, column_scale(x), row_norm)


@dataclass(frozen=True)
class Problem:
    """Features and edges as models take them, and the nodes of each part of the split.

    Edges go both ways and have no weights, unless the setting ``directed`` or ``weighted`` is on.
    """

    name: str
    x: Features
    edge_index: Tensor
    labels: Tensor
    train: Tensor
    val: Tensor
    test: Tensor
    edge_weight: Tensor | None = None

    @classmethod
    def of(
        cls,
        data: Data,
        split: int,
        device: torch.device,
        name: str = "this graph",
        dtype: torch.dtype = torch.float32,
        row_norm: int = 1,
    ) -> "Problem":
        nodes = len(data.x)
        parts = []
        for key in MASKS:
            masks = data[key].bool().reshape(nodes, -1)
            if not 0 <= split < (count := max(data[mask].numel() // nodes for mask in MASKS)):
                raise ValueError(f"There is no split {split}: {name} has 0 to {count - 1}.")
            chosen = masks[:, min(split, masks.size(1) - 1)] & (data.y >= 0)
            parts.append(chosen.nonzero().flatten().to(device))
        precise = data.x.to(float64_device(device), torch.promote_types(data.x.dtype, dtype))
        x = sparse_if_faster(normalise(precise, row_norm).to(dtype).to(device))
        edge_index = simple_edges(data.edge_index, nodes).to(device)
        return cls(name, x, edge_index, data.y.to(device), *parts)

    @property
    def nodes(self) -> int:
        return self.x.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of features and of classes."""
        return self.x.shape[1], int(self.labels.max()) + 1

    @property
    def weights(self) -> dict[str, Tensor]:
        """The keyword that hands a model the edges' weights, if they have any."""
        return {} if self.edge_weight is None else {"edge_weight": self.edge_weight}

    @cached_property
    def listed_edges(self) -> Tensor:
        """A published graph's edges as its files list them; for any other, ``edge_index``."""
        edges = listed_edges(self.name) if self.name in NODE_SETS else self.edge_index
        return edges.to(self.edge_index.device)

    def under(self, settings: Mapping[str, Any]) -> "Problem":
        """With its edges as listed, if the setting ``directed`` is on."""
        return replace(self, edge_index=self.listed_edges) if settings.get("directed") else self


def gnan(problem: Problem, hidden: int, **settings: Any) -> nn.Module:
    inputs, classes = problem.shape
    return GNAN(inputs, hidden, classes, **settings)


def gnan_plus(problem: Problem, hidden: int, **settings: Any) -> nn.Module:
    inputs, classes = problem.shape
    model = GNANPlus(inputs, hidden, classes, **settings).to(problem.labels.device)
    if len(problem.train):  # A saved model brings its own calibration.
        known = problem.train, problem.labels[problem.train]
        model.calibrate(problem.x, problem.edge_index, *known, problem.edge_weight)
    return model


class _OnListedEdges(TwoHopGNAN):
    """The training loop hands every model the undirected graph; this one brings its own."""

    edges: Tensor

    def forward(self, x: Features, edge_index: Tensor) -> Tensor:
        return super().forward(x, self.edges)


def two_hop(problem: Problem, hidden: int, undirected: bool = False, **settings: Any) -> nn.Module:
    inputs, classes = problem.shape
    model = _OnListedEdges(inputs, hidden, classes, **settings)
    edges = problem.edge_index if undirected else problem.listed_edges
    model.register_buffer("edges", edges, persistent=False)
    return model


def geom_gcn(
    problem: Problem, embedding: str, neighbourhood: str = "both", **settings: Any
) -> nn.Module:
    """With the graph's neighbours, those in the latent space, or both, like its own ablations."""
    spaces = {"graph": [0], "latent": [1], "both": [0, 1]}
    check_choice("neighbourhood", neighbourhood, spaces)
    pairs, types = load_relations(problem.name, embedding)
    kept = torch.isin(types // 4, torch.tensor(spaces[neighbourhood]))
    pairs, types = (t.to(problem.labels.device) for t in (pairs[:, kept], types[kept]))
    relations = baselines.relation_matrix(pairs, types, problem.nodes)
    return baselines.geom_gcn(*problem.shape, relations=relations, **settings)


LOOP_SETTINGS = (
    "lr",
    "weight_decay",
    "max_epochs",
    "patience",
    "metric",
    "keep",
    "row_norm",
    "weighted",
)


def build_model(method: str, settings: Mapping[str, Any], problem: Problem) -> nn.Module:
    """A new model. It takes every setting that is not the training loop's."""
    check_choice("method", method, NODE_METHODS)
    row = NODE_METHODS[method]
    given = {
        "shape": problem.shape,
        "graph": (problem.x, problem.edge_index, problem.shape[1]),
        "problem": (problem,),
    }[row.given]
    own = {name: value for name, value in settings.items() if name not in LOOP_SETTINGS}
    model: nn.Module = resolve_name(row.constructor)(*given, **own)
    return model.to(problem.labels.device)

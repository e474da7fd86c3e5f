"""How a user's columns become a model's inputs: learned on one graph, and repeated on another."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from gnan_lib.datasets.cells import canonical, is_missing, one_hot, some
from gnan_lib.datasets.own import Feature, Graph, by_column
from gnan_lib.datasets.sheet_dates import parse_dates
from gnan_lib.spectral.gather import Features, sparse_if_faster
from gnan_lib.training.problem import Problem, column_scale, scaled


class Unfamiliar(UserWarning):
    """A new graph holds a value of a kind that the model never met."""


@dataclass(frozen=True)
class Inputs:
    """Plain values, which ``model.json`` holds. Format 1 has the first three.

    Attributes:
        scale: The inputs' means and deviations, or None if each row was scaled by itself.
        ids: The nodes, if they had no features and each stood for itself.
        fill: What a blank becomes in each feature: its median over the training nodes.
        flagged: The features that had blanks, and so have a 0/1 input that says where.
        unused: The entries of a vector that were left out.
        dates: The columns of dates, and whether their day came first.
        reading: How the training graph's files were read, if it came from files.
    """

    features: Sequence[Feature]
    scale: Sequence[Sequence[float]] | None = None
    ids: Sequence[str] | None = None
    fill: Sequence[float] | None = None
    flagged: Sequence[int] = ()
    unused: Sequence[int] = ()
    dates: Mapping[str, bool | None] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: Graph, train: Tensor) -> "Inputs":
        """From a graph and the mask of its training nodes."""
        used = {name: at for name, at in graph.columns.items() if {*at} - graph.unused}
        if not used:
            return cls([], ids=[str(node) for node in graph.ids], reading=graph.reading)
        places = [place for column in used.values() for place in column]
        x = graph.x[:, places]
        fill = x[train].nanmedian(0).values
        if (unseen := fill.isnan()).any():
            fill[unseen] = x[:, unseen].nanmedian(0).values.nan_to_num()
        unused = [index for index, place in enumerate(places) if place in graph.unused]
        inputs = cls(
            [graph.features[place] for place in places],
            fill=fill.tolist(),
            flagged=[i for i in x.isnan().any(0).nonzero().flatten().tolist() if i not in unused],
            unused=unused,
            dates={name: day_first for name, day_first in graph.dates.items() if name in used},
            reading=graph.reading,
        )
        scale = column_scale(inputs._filled(x))
        return inputs if scale is None else replace(inputs, scale=scale.tolist())

    def columns(self) -> dict[str, str]:
        """The columns in use, each with what it was read as."""
        kinds, blank = {}, {self.features[index][0] for index in self.flagged}
        for name, places in by_column(self.features).items():
            part, count = self.features[places[0]][1], len({*places} - {*self.unused})
            kind = "date" if name in self.dates else "number"
            if part is not None:
                kind = f"{count:,} {'categories' if isinstance(part, str) else 'numbers'}"
            kinds[name] = kind + ", with blanks" * (name in blank)
        return kinds

    def _column(self, graph: Graph, name: str, parts: list) -> Tensor:
        """Read as in training, whatever this graph's own cells suggest."""
        if (cells := graph.text.get(name)) is not None:
            if isinstance(parts[0], str):
                unseen = {*map(canonical, cells)} - {"", *map(canonical, parts)}
                if unseen or not any(cells):
                    news = f"the model never met {some([*map(repr, sorted(unseen))])}"
                    warnings.warn(
                        f"In {name!r}, {news if any(cells) else 'every cell is blank'}. Such a "
                        "value counts as none of the known ones.",
                        Unfamiliar,
                        stacklevel=4,
                    )
                return torch.from_numpy(one_hot(cells, parts))
            if name in self.dates:
                orders = graph.dates.get(name), self.dates[name]
                day_first = next((order for order in orders if order is not None), None)
                return torch.tensor(parse_dates(name, cells, graph.where, day_first).days)[:, None]
            if all(map(is_missing, cells)):
                return torch.full((len(cells), len(parts)), torch.nan)
        places = graph.columns.get(name, [])
        alike = (name in graph.dates) == (name in self.dates)
        if not alike or [graph.features[place].part for place in places] != parts:
            raise ValueError(
                f"The feature {name!r} is missing from this graph, or differs in length or kind "
                "from the one that the model was trained on."
            )
        return graph.x[:, places]

    def _filled(self, x: Tensor) -> Tensor:
        fill = self.fill or (self.scale[0] if self.scale else 0)
        blank = x.isnan()
        x = torch.where(blank, x.new_tensor(fill), x)
        used = sorted({*range(x.size(1))} - {*self.unused})
        if new := {*blank.any(0).nonzero().flatten().tolist()} - {*self.flagged, *self.unused}:
            warnings.warn(
                f"The model never met a blank in {sorted({self.features[i][0] for i in new})}. "
                "These take a value that was typical in training.",
                Unfamiliar,
                stacklevel=4,
            )
        return torch.cat([x[:, used], blank[:, list(self.flagged)]], 1)

    def __call__(self, graph: Graph, device: torch.device, row_norm: int) -> Features:
        if self.ids is not None:
            if self.ids != [str(node) for node in graph.ids]:
                raise ValueError(
                    "This model was trained without features, so it needs the same nodes in the "
                    "same order."
                )
            ones = torch.ones(nodes := len(self.ids), device=device)
            diagonal = torch.arange(nodes, device=device).expand(2, -1)
            x = torch.sparse_coo_tensor(diagonal, ones, (nodes, nodes), check_invariants=True)
            return sparse_if_faster(x)
        blocks = [
            self._column(graph, name, [self.features[place][1] for place in places])
            for name, places in by_column(self.features).items()
        ]
        x = self._filled(torch.cat(blocks, 1).to(graph.x.dtype))
        scale = None if self.scale is None else torch.tensor(self.scale, dtype=torch.float64)
        # Scaled while still on the CPU, since Apple's GPUs have no float64.
        return sparse_if_faster(scaled(x, scale, row_norm).float().to(device))


def own_problem(
    graph: Graph, masks: Mapping[str, Tensor], device: torch.device, row_norm: int
) -> tuple[Problem, Inputs]:
    """One split of a user's graph, ready to train on, and how its columns were read."""
    inputs = Inputs.of(graph, masks["train_mask"])
    bare = Data(torch.zeros(len(graph.ids), 1), graph.edge_index, y=graph.y, **masks)
    return replace(Problem.of(bare, 0, device), x=inputs(graph, device, row_norm)), inputs

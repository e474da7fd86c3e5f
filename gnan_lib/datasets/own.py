"""A reader's own graph in one form, whatever it came from: its columns, labels and split."""

import unicodedata
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnan_lib.datasets.cells import Where, canonical, is_missing, one_hot
from gnan_lib.datasets.links import Links
from gnan_lib.datasets.node import MASKS, node_homophily, simple_edges
from gnan_lib.datasets.sheet_dates import AmbiguousDate, is_dated, parse_dates
from gnan_lib.datasets.splits import stratified_masks

_PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2, "testing": 2}


class Feature(NamedTuple):
    """One input: a number, entry ``part`` of a vector, or 1 where the text is ``part``."""

    column: str
    part: int | str | None = None


def by_column(features: Sequence[Feature]) -> dict[str, list[int]]:
    """The positions of each column's features."""
    columns: dict[str, list[int]] = {}
    for position, (name, _) in enumerate(features):
        columns.setdefault(name, []).append(position)
    return columns


@dataclass(frozen=True)
class Graph:
    """Nodes in a fixed order, on the CPU.

    Attributes:
        x: ``[N, len(features)]``, unscaled, with NaN for a blank.
        edge_index: Every edge both ways. ``links`` has them as they were given.
        y: Positions in ``classes``, and -1 for a node without a label.
        masks: Whichever of the three were given, as ``[N, splits]``.
        notes: What the reader should know about how the input was understood.
        text: The cells of every column that came as text, even one left out, so that a saved
            model can read them as it did in training.
        dates: The columns of dates, and whether their day comes first, if that is known.
        unused: Positions of the features not to train on.
        files: The edge list and the node table, if it was read from files.
        reading: How those were read, so that a saved model can read others alike.
    """

    ids: Sequence[Hashable]
    x: Tensor
    features: Sequence[Feature]
    edge_index: Tensor
    links: Links = field(repr=False)
    y: Tensor
    classes: Sequence[Any]
    masks: Mapping[str, Tensor]
    where: Where = field(repr=False)
    notes: Sequence[str] = ()
    text: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    dates: Mapping[str, bool | None] = field(default_factory=dict)
    unused: frozenset[int] = frozenset()
    files: Sequence[Path] = ()
    reading: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not self.ids:
            raise ValueError("The graph has no nodes.")
        if (infinite := self.x.isinf()).any():
            node, column = infinite.nonzero()[0].tolist()
            name, part = self.features[column]
            raise ValueError(
                f"{self.where(node)}: the feature {name}{'' if part is None else [part]} is "
                f"{float(self.x[node, column])}. Write a finite number, or NaN for a blank."
            )

    @cached_property
    def columns(self) -> dict[str, list[int]]:
        """The positions of each column's features."""
        return by_column(self.features)

    def homophily(self) -> Tensor:
        """Each node's β_v over edges whose ends both have labels; NaN if it has no such edge."""
        return node_homophily(self.edge_index[:, (self.y >= 0)[self.edge_index].all(0)], self.y)

    def split(self, index: int) -> dict[str, Tensor]:
        """Three ``[N]`` masks of labelled nodes. Parts not given are drawn from the spare nodes."""
        labelled = self.y >= 0
        if (classes := len(self.y[labelled].unique())) < 2:
            node = int(labelled.int().argmax())
            found = "no node has a label"
            if labelled.any():
                found = f"this and every other label is {self.classes[int(self.y[node])]!r}"
            raise ValueError(f"{self.where(node)}: {found}. Training needs at least two classes.")
        if classes > 0.9 * labelled.sum():
            examples = ", ".join(repr(self.classes[label]) for label in self.y[labelled][:3])
            raise ValueError(
                f"Nearly every node has a different label ({examples}), so these are names or "
                "measurements, not classes. Choose the classes with label='...' or --label"
                + (f", from {[*self.columns][:30]}." if self.columns else ".")
            )
        if index < 0 or (self.masks and index >= self.splits):
            last = f"0 to {self.splits - 1}" if self.masks else "any from 0 up"
            raise ValueError(f"There is no split {index}: this graph has {last}.")
        parts = {k: m[:, min(index, m.size(1) - 1)] & labelled for k, m in self.masks.items()}
        uses = sum(parts.values(), torch.zeros_like(self.y))
        if uses.max() > 1:
            node = int(uses.argmax())
            both = " and ".join(name for name, mask in parts.items() if mask[node])
            raise ValueError(f"{self.where(node)} is in {both}; the parts must not overlap.")

        def draw(among: Tensor) -> dict[str, Tensor]:
            masks = stratified_masks(self.y.where(among, -1), 1 if self.masks else index + 1)
            return {name: mask[:, -1] for name, mask in zip(MASKS, masks, strict=True)}

        if missing := [name for name in MASKS if name not in parts]:
            for name, mask in draw(labelled & (uses == 0)).items():
                taker = name if name in missing else missing[0]
                parts[taker] = parts.get(taker, mask) | mask
        if "val_mask" in missing and not parts["val_mask"].any():
            parts["val_mask"] = draw(parts["train_mask"])["val_mask"]
            parts["train_mask"] = parts["train_mask"] & ~parts["val_mask"]
        for name, purpose in {"train_mask": "train", "val_mask": "validate"}.items():
            if not parts[name].any():
                raise ValueError(
                    f"No labelled node is left to {purpose} on. Label more nodes of each class"
                    + (", or change the split." if self.masks else ".")
                )
        return parts

    @property
    def splits(self) -> int:
        """How many splits were given."""
        return max((mask.size(1) for mask in self.masks.values()), default=0)


def _lookalikes(what: str, values: Sequence[Any]) -> list[str]:
    """Notes on values that differ only in case, width, spacing or a final stop."""
    seen: dict[str, Any] = {}

    def bare(value: Any) -> str:
        return "".join(unicodedata.normalize("NFKC", str(value)).casefold().split()).rstrip(".")

    return [
        f"{first!r} and {value!r} count as different {what}."
        for value in values
        if (first := seen.setdefault(bare(value), value)) is not value
    ]


def _encode(labels: Sequence[Any]) -> tuple[Tensor, list[Any]]:
    """Classes go in order of first appearance, so that renaming them changes no result."""
    positions: dict[Any, int] = {}
    classes, y = list[Any](), list[int]()
    for label in labels:
        if label is None or label == "" or label != label:
            y.append(-1)
            continue
        key = canonical(label) if isinstance(label, str) else label
        if key not in positions:
            positions[key] = len(classes)
            classes.append(label)
        y.append(positions[key])
    return torch.tensor(y, dtype=torch.long), classes


def named_masks(parts: Sequence[str], where: Where) -> dict[str, Tensor]:
    """Masks from a word a node: train, val, test or blank. A part that nobody names is left out."""
    for node, part in enumerate(parts):
        if part and part.lower() not in _PARTS:
            raise ValueError(
                f"{where(node)}: the split is {part!r}, not train, val, test or blank."
            )
    numbers = torch.tensor([_PARTS.get(part.lower(), -1) for part in parts])[:, None]
    return {name: numbers == index for index, name in enumerate(MASKS) if index in numbers}


def labelled_graph(
    ids: Sequence[Hashable],
    edges: Sequence[tuple[int, int]],
    weights: np.ndarray | None,
    labels: Sequence[Any],
    where: Where,
    notes: Sequence[str] = (),
) -> Graph:
    """A graph with no features or masks yet."""
    listed = torch.tensor(edges, dtype=torch.long).reshape(-1, 2).T
    edge_index, links = simple_edges(listed, len(ids)), Links.of(listed, weights, ids)
    y, classes = _encode(labels)
    notes = [*notes, *_lookalikes("classes", classes)] + [
        f"The label {label!r} counts as a class. To predict those nodes, leave their label blank, "
        f"or pass --unknown {str(label)!r} to gnan fit."
        for label in classes
        if is_missing(str(label)) or canonical(str(label)) == "-1"
    ]
    return Graph(ids, torch.empty(len(ids), 0), [], edge_index, links, y, classes, {}, where, notes)


def with_columns(
    graph: Graph,
    columns: Mapping[str, np.ndarray | list[str]],
    categorical: Collection[str] = (),
    day_first: bool | None = None,
) -> Graph:
    """Arrays are numeric features. Text is dates, or has a 0/1 feature for each value in it."""
    ids, where = graph.ids, graph.where
    blocks, features, notes, dates = [np.empty((len(ids), 0))], [], [*graph.notes], {}
    text = {name: values for name, values in columns.items() if isinstance(values, list)}
    for name, values in columns.items():
        parts: Sequence[int | str | None] = [None]
        if isinstance(values, np.ndarray):
            parts = [None] if values.ndim == 1 else range(values.shape[1])
            block = values
        elif all(map(is_missing, values)):
            notes.append(f"{name!r} is empty, and was left out.")
            continue
        elif name not in categorical and is_dated(values):
            try:
                block, dates[name] = parse_dates(name, values, where, day_first)
            except AmbiguousDate as doubt:
                notes.append(f"{name!r} was left out. {doubt}")
                continue
        else:
            parts = kinds = [*dict.fromkeys(canonical(value) for value in values if value)]
            if len(kinds) > min(len(ids) / 2, 1000):
                notes.append(f"{name!r} has too many values to be a category, and was left out.")
                continue
            notes += _lookalikes(f"values of {name!r}", kinds)
            block = one_hot(values, kinds)
        blocks.append(block.reshape(len(ids), len(parts)))
        features += [Feature(name, part) for part in parts]
    x = torch.from_numpy(np.hstack(blocks))
    return replace(graph, x=x, features=features, notes=notes, text=text, dates=dates)

"""A reader's own graph, from PyG, networkx or columns of values, checked and in one form."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from gnan_lib.datasets.node import MASKS, node_homophily, simple_edges
from gnan_lib.datasets.splits import stratified_masks

Where = Callable[[int], str]
"""Names a node's place in an error, such as ``nodes.csv, row 7``."""

_PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2, "testing": 2}


class Feature(NamedTuple):
    """One input: a number, entry ``part`` of a vector, or 1 where the text is ``part``."""

    column: str
    part: int | str | None = None


@dataclass(frozen=True)
class Graph:
    """Nodes in a fixed order, on the CPU.

    Attributes:
        x: ``[N, len(features)]``, as given; no columns if the nodes have no features.
        y: Positions in ``classes``, and -1 for a node without a label.
        masks: Whichever of the three were given, as ``[N, splits]``.
        notes: What the reader should know about how the input was understood.
    """

    ids: Sequence[Hashable]
    x: Tensor
    features: Sequence[Feature]
    edge_index: Tensor
    y: Tensor
    classes: Sequence[Any]
    masks: Mapping[str, Tensor]
    where: Where = field(repr=False)
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not self.ids:
            raise ValueError("The graph has no nodes.")
        if not (finite := self.x.isfinite()).all():
            node, column = (~finite).nonzero()[0].tolist()
            name, part = self.features[column]
            raise ValueError(
                f"{self.where(node)}: the feature {name}{'' if part is None else [part]} is "
                f"{float(self.x[node, column])}. Every feature must be a finite number."
            )

    def homophily(self) -> Tensor:
        """Each node's β_v over edges whose ends both have labels; NaN if it has no such edge."""
        return node_homophily(self.edge_index[:, (self.y >= 0)[self.edge_index].all(0)], self.y)

    def split(self, index: int) -> dict[str, Tensor]:
        """Three ``[N]`` masks of labelled nodes. Parts not given are drawn from the spare nodes."""
        labelled = self.y >= 0
        if len(self.y[labelled].unique()) < 2:
            node = int(labelled.int().argmax())
            found = "no node has a label"
            if labelled.any():
                found = f"this and every other label is {self.classes[int(self.y[node])]!r}"
            raise ValueError(f"{self.where(node)}: {found}. Training needs at least two classes.")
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


def _masks(given: Mapping[str, Any], nodes: int) -> dict[str, Tensor]:
    masks = {}
    for name, values in given.items():
        mask = torch.as_tensor(values).cpu()
        if mask.dim() not in (1, 2) or len(mask) != nodes or not (mask == mask.bool()).all():
            raise ValueError(
                f"{name} must hold True or False, with shape [{nodes}] or [{nodes}, splits]; "
                f"it is {mask.dtype} {list(mask.shape)}."
            )
        masks[name] = mask.bool().reshape(nodes, -1)
    if len({mask.size(1) for mask in masks.values()} - {1}) > 1:
        raise ValueError("The masks hold different numbers of splits.")
    return masks


def _from_data(data: Data) -> Graph:
    if data.edge_index is None:
        raise ValueError("The Data has no edge_index.")
    sized = [value for value in (data.x, data.y) if value is not None]
    nodes = len(sized[0]) if sized else data.num_nodes
    x = torch.empty(nodes, 0) if data.x is None else torch.as_tensor(data.x).detach().cpu()
    x = x.to_dense()[:, None] if x.dim() == 1 else x.to_dense()
    y = torch.full([nodes], -1) if data.y is None else torch.as_tensor(data.y).detach().cpu()
    if x.dim() != 2 or y.shape not in ((nodes,), (nodes, 1)):
        raise ValueError(
            f"x must have shape [N, features] and y one class a node, [N]; they have "
            f"{list(x.shape)} and {list(y.shape)}."
        )
    y = y.flatten().double().nan_to_num(-1)
    if (wrong := (y != y.round()) | (y < -1) | (y >= nodes)).any():
        node = int(wrong.int().argmax())
        raise ValueError(
            f"Node {node}: y is {float(y[node]):g}. Number the classes from 0, and use -1 for a "
            "node to predict."
        )
    return Graph(
        ids=range(nodes),
        x=x.to(torch.promote_types(x.dtype, torch.float32)),
        features=[Feature("x", index) for index in range(x.size(1))],
        edge_index=simple_edges(torch.as_tensor(data.edge_index), nodes),
        y=y.long(),
        classes=range(int(y.max()) + 1 if nodes else 0),
        masks=_masks({name: data[name] for name in MASKS if name in data}, nodes),
        where="Node {}".format,
    )


def composed(text: str) -> str:
    """One spelling of accented letters, which systems store in two ways that look alike."""
    return unicodedata.normalize("NFC", text)


def _lookalikes(what: str, values: Sequence[Any]) -> list[str]:
    """Notes on values that differ only in case, spacing or a final stop."""
    seen: dict[str, Any] = {}
    return [
        f"{first!r} and {value!r} count as different {what}."
        for value in values
        if (first := seen.setdefault("".join(str(value).casefold().split()).rstrip("."), value))
        is not value
    ]


def _encode(labels: Sequence[Any]) -> tuple[Tensor, list[Any]]:
    """Classes go in order of first appearance, so that renaming them changes no result."""
    positions: dict[Any, int] = {}
    classes, y = list[Any](), list[int]()
    for label in labels:
        if label is None or label == "" or label != label:
            y.append(-1)
            continue
        # A data frame writes whole numbers as 1.0 once their column has a blank.
        key = re.sub(r"^(-?\d+)[.,]0$", r"\1", composed(label)) if isinstance(label, str) else label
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


def from_columns(
    ids: Sequence[Hashable],
    edges: Sequence[tuple[int, int]],
    labels: Sequence[Any],
    columns: Mapping[str, np.ndarray | list[str]],
    masks: Mapping[str, Tensor],
    where: Where,
    notes: Sequence[str] = (),
) -> Graph:
    """Arrays are numeric features. A list of text becomes one 0/1 feature for each value in it."""
    blocks, features, notes = [np.empty((len(ids), 0))], [], list(notes)
    for name, values in columns.items():
        parts: Sequence[int | str | None]
        if isinstance(values, np.ndarray):
            parts = [None] if values.ndim == 1 else range(values.shape[1])
            blocks.append(values.reshape(len(ids), -1))
        else:
            parts = [value for value in dict.fromkeys(values) if value]
            if not 0 < len(parts) <= min(len(ids) / 2, 1000):
                reason = "has too many different values to be a category" if parts else "is empty"
                notes.append(f"{name!r} {reason}, and was left out.")
                continue
            notes.append(f"{name!r} was read as a category with {len(parts)} values.")
            notes += _lookalikes(f"values of {name!r}", parts)
            blocks.append(np.array(values)[:, None] == np.array(parts))
        features += [Feature(name, part) for part in parts]
    edge_index = simple_edges(torch.tensor(edges, dtype=torch.long).reshape(-1, 2).T, len(ids))
    x = torch.from_numpy(np.hstack(blocks))
    y, classes = _encode(labels)
    notes += _lookalikes("classes", classes)
    return Graph(ids, x, features, edge_index, y, classes, masks, where, notes)


def _attribute(name: str, values: Sequence[Any], where: Where) -> np.ndarray | list[str]:
    if all(value is None or isinstance(value, str) for value in values):
        return [value or "" for value in values]
    rows: list[np.ndarray] = []
    for node, value in enumerate(values):
        row = np.asarray(value)
        if row.dtype.kind not in "biuf" or row.ndim > 1 or (rows and row.shape != rows[0].shape):
            raise ValueError(
                f"{where(node)}: {name!r} is {'missing' if value is None else repr(value)}. A "
                "feature is a number, a vector of one length, or text, alike on every node. Choose "
                "the features with features=[...]."
            )
        rows.append(row)
    return np.array(rows, dtype=float)


def _from_networkx(graph: Any, label: str | None, features: Sequence[str] | str | None) -> Graph:
    ids = list(graph)
    names = list(dict.fromkeys(name for node in ids for name in graph.nodes[node]))
    if features is None:
        features = ["x"] if "x" in names and np.ndim(graph.nodes[ids[0]].get("x")) else None
    features = [features] if isinstance(features, str) else features
    for name in [*([label] if label else []), *(features or ())]:
        if name not in names:
            raise ValueError(f"No node has the attribute {name!r}; they have {names}.")
    label = label or next((name for name in ("label", "y") if name in names), None)
    if features is None:
        features = [name for name in names if name not in (label, "split", *MASKS)]
    elif label in features:
        raise ValueError(f"{label!r} is the label, so it cannot be a feature too.")

    def values(name: str | None, default: Any = None) -> list[Any]:
        return [graph.nodes[node].get(name, default) for node in ids]

    def where(node: int) -> str:
        return f"Node {ids[node]!r}"

    labels = [value.item() if hasattr(value, "item") else value for value in values(label)]
    for node, value in enumerate(labels):
        if not isinstance(value, str | Real | None):
            raise ValueError(f"{where(node)}: the label {value!r} is neither text nor a number.")
    if label == "y":  # PyG's name comes with PyG's convention.
        labels = [None if value == -1 else value for value in labels]
    masks = named_masks([str(part or "") for part in values("split")], where) or _masks(
        {name: np.array(values(name, False)) for name in MASKS if name in names}, len(ids)
    )
    position = {node: index for index, node in enumerate(ids)}
    edges = [(position[source], position[target]) for source, target in graph.edges()]
    columns = {str(name): _attribute(name, values(name), where) for name in features}
    return from_columns(ids, edges, labels, columns, masks, where)


def as_graph(
    data: Any, label: str | None = None, features: Sequence[str] | str | None = None
) -> Graph:
    """Check a PyG ``Data`` or a networkx graph. Nothing of the original is changed."""
    if hasattr(data, "adjacency") and hasattr(data, "nodes"):
        return _from_networkx(data, label, features)
    if not isinstance(data, Data | Graph):
        hint = "; pass one graph of it, such as dataset[0]" if hasattr(data, "num_classes") else ""
        raise TypeError(
            f"Expected a PyG Data or a networkx graph, not {type(data).__name__}{hint}."
        )
    if label is not None or features is not None:
        raise ValueError("label and features name the node attributes of a networkx graph only.")
    return data if isinstance(data, Graph) else _from_data(data)

"""A reader's own graph from a PyG ``Data`` or a networkx graph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from gnan_lib.datasets.cells import Where, is_missing
from gnan_lib.datasets.links import Links, usable
from gnan_lib.datasets.node import MASKS, simple_edges
from gnan_lib.datasets.own import Feature, Graph, labelled_graph, named_masks, with_columns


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


def _data_links(data: Data, nodes: int) -> tuple[Links, list[str]]:
    edge_index, weights = torch.as_tensor(data.edge_index), None
    if data.edge_weight is not None:
        given = torch.as_tensor(data.edge_weight).detach().cpu()
        if given.shape not in (edge_index.shape[1:], (edge_index.size(1), 1)):
            raise ValueError(
                f"edge_weight must have shape [{edge_index.size(1)}], not {list(given.shape)}."
            )
        weights = given.flatten().double().numpy()
    weights, notes = usable(weights, "Edge {}".format)
    if data.edge_attr is not None:
        notes.append("edge_attr was not used. One number an edge can be given as edge_weight.")
    return Links.of(edge_index, weights, range(nodes)), notes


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
    edge_index = simple_edges(torch.as_tensor(data.edge_index), nodes)
    links, notes = _data_links(data, nodes)
    return Graph(
        ids=range(nodes),
        x=x.to(torch.promote_types(x.dtype, torch.float32)),
        features=[Feature("x", index) for index in range(x.size(1))],
        edge_index=edge_index,
        links=links,
        y=y.long(),
        classes=range(int(y.max()) + 1 if nodes else 0),
        masks=_masks({name: data[name] for name in MASKS if name in data}, nodes),
        where="Node {}".format,
        notes=notes,
    )


def _is_blank(value: Any) -> bool:
    """None, NaN, pandas' NA and NaT, or a word for them."""
    return (isinstance(value, str) or not hasattr(value, "__len__")) and is_missing(str(value))


def _numbers(value: Any) -> np.ndarray | None:
    """A number or a vector as an array; None for anything else."""
    try:
        row = np.asarray(value)
    except ValueError:  # Lists of unequal lengths.
        return None
    return row if row.dtype.kind in "biuf" and row.ndim <= 1 else None


def _attribute(name: str, values: Sequence[Any], where: Where) -> np.ndarray | list[str] | None:
    """Numbers or text; None if no node has either, as with Gephi's drawing instructions."""
    filled = {node: value for node, value in enumerate(values) if not _is_blank(value)}
    words = sum(isinstance(value, str | date | np.datetime64) for value in filled.values())
    if not filled or 2 * words > len(filled):
        return [
            str(value) if node in filled or isinstance(value, str) else ""
            for node, value in enumerate(values)
        ]
    rows = {node: _numbers(value) for node, value in filled.items()}
    shape = next((row.shape for row in rows.values() if row is not None), None)
    if shape is None:
        return None
    column = np.full((len(values), *shape), np.nan)
    for node, row in rows.items():
        if row is None or row.shape != shape:
            raise ValueError(
                f"{where(node)}: {name!r} is {values[node]!r}. A feature is a number, a vector of "
                "one length, a date or text, alike on every node. Choose the features with "
                "features=[...]."
            )
        column[node] = row
    return column


def _networkx_edges(graph: Any) -> tuple[list[tuple[int, int]], np.ndarray | None, list[str]]:
    """Pairs of positions, their weights, and notes. As in networkx, a missing weight is 1."""
    position = {node: index for index, node in enumerate(graph)}
    edges = [*graph.edges(data=True)]
    edges += [] if graph.is_directed() else [(v, u, attributes) for u, v, attributes in edges]
    given = [attributes.get("weight", 1) for *_, attributes in edges]
    numbers = np.array([float(w) if isinstance(w, Real | Tensor) else np.nan for w in given])
    weighted = any("weight" in attributes for *_, attributes in edges)
    weights, notes = usable(numbers if weighted else None, lambda at: f"Edge {edges[at][:2]!r}")
    if others := {str(name) for *_, attributes in edges for name in attributes} - {"weight"}:
        notes.append(f"Of the edges' attributes, only 'weight' is read, not {sorted(others)}.")
    return [(position[u], position[v]) for u, v, _ in edges], weights, notes


def _from_networkx(graph: Any, label: str | None, features: Sequence[str] | str | None) -> Graph:
    ids = list(graph)
    names = list(dict.fromkeys(name for node in ids for name in graph.nodes[node]))
    if features is None and any(np.ndim(x) for _, x in graph.nodes(data="x")):
        features = ["x"]
    features = [features] if isinstance(features, str) else features
    for name in [*([label] if label else []), *(features or ())]:
        if name not in names:
            raise ValueError(f"No node has the attribute {name!r}; they have {names}.")
    label = label or next((name for name in ("label", "y") if name in names), None)
    if label in (features or ()):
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
    (edges, weights, notes), columns = _networkx_edges(graph), {}
    others = [name for name in names if name not in (label, "split", *MASKS)]
    for name in others if features is None else features:
        if (column := _attribute(name, values(name), where)) is not None:
            columns[str(name)] = column
        elif features is None:
            notes.append(f"{name!r} holds no numbers, dates or text, and was left out.")
        else:
            raise ValueError(f"{name!r} holds no numbers, dates or text, so it is no feature.")
    bare = labelled_graph(ids, edges, weights, labels, where, notes)
    if graph.is_directed() and bare.links.direction == "sorted":  # A DiGraph means its direction.
        bare = replace(bare, links=bare.links._replace(direction="given"))
    return with_columns(replace(bare, masks=masks), columns)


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

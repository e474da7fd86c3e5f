"""The node classification graphs: PyG's readers, on files pinned to their publishers' commits."""

from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor
from torch_geometric import datasets
from torch_geometric.data import Data

from gnan_lib import paths
from gnan_lib.choices import check_choice
from gnan_lib.datasets.download import Remote, fetch
from gnan_lib.datasets.fingerprint import check_fingerprint, fingerprint, pinned, pins
from gnan_lib.datasets.splits import stratified_masks
from gnan_lib.datasets.table import NODE_SETS
from gnan_lib.errors import DataError
from gnan_lib.spectral.basis import widest_float
from gnan_lib.spectral.laplacian import undirected

HOST = "https://raw.githubusercontent.com"
MASKS = ("train_mask", "val_mask", "test_mask")


def read_as_published(name: str) -> Data:
    """A graph whose files are there, as its publisher's reader gives it."""
    source, raw = NODE_SETS[name].source, paths.raw_dir()
    if source.reader:
        root = raw / Path(source.folder).parts[0]
        return getattr(datasets, source.reader)(str(root), **source.options)[0]
    with np.load(raw / source.folder / Path(source.files[0]).name) as archive:
        arrays = {key: torch.from_numpy(values) for key, values in archive.items()}
    masks = {mask: arrays[f"{mask}s"].T for mask in MASKS}
    return Data(arrays["node_features"], arrays["edges"].T, y=arrays["node_labels"], **masks)


def _fetch(dataset: str, folder: str, files: list[str]) -> Path:
    hashes = pins("node")[dataset]["files"]
    names = {Path(file).name: file for file in files}
    target = paths.raw_dir() / folder
    fetch(target, {n: Remote(f"{HOST}/{file}", hashes.get(n, "")) for n, file in names.items()})
    return target


def simple_edges(edge_index: Tensor, num_nodes: int) -> Tensor:
    """Each edge in both directions, sorted, without loops or repeats."""
    return torch.from_numpy(np.stack(undirected(edge_index, num_nodes).tocoo().coords)).long()


def content_fingerprint(data: Data) -> str:
    """Of the edges, features, labels and splits."""
    return fingerprint(*(data[name] for name in ("edge_index", "x", "y", *MASKS)))


def load_graph(name: str) -> Data:
    """A published graph, downloaded if need be, and checked against its fingerprint.

    Edges are undirected, without loops. Features are as published. Masks are ``[N, splits]``.
    """
    check_choice("graph", name, NODE_SETS)
    source = NODE_SETS[name].source
    with FileLock(paths.raw_dir() / ".locks" / name):  # PyG writes its cache in place.
        folder = _fetch(name, source.folder, source.files)
        try:
            read = read_as_published(name)
        except Exception as error:
            raise DataError(
                f"{folder.parent} cannot be read ({error}). Delete it, and it will be made again."
            ) from error
    nodes = len(read.x)
    masks = (
        [read[mask] for mask in MASKS]
        if MASKS[0] in read
        else stratified_masks(read.y, NODE_SETS[name].splits)
    )
    data = Data(read.x.float(), simple_edges(read.edge_index, nodes), y=read.y.long())
    for key, mask in zip(MASKS, masks, strict=True):
        data[key] = mask.bool().reshape(nodes, -1)
    check_fingerprint(content_fingerprint(data), pinned("node", name), folder.parent)
    return data


def load_relations(name: str, embedding: str) -> tuple[Tensor, Tensor]:
    """Geom-GCN's structural neighbourhoods: ``[2, E]`` pairs, and each one's type from 0 to 7."""
    check_choice("embedding", embedding, ("MDS", "poincare", "struc2vec"))
    if not (relations := name in NODE_SETS and NODE_SETS[name].source.relations):
        raise ValueError(f"Geom-GCN's authors published no neighbourhoods for {name}.")
    remote = f"{relations[1]}_{embedding}.txt"
    file = _fetch(name, relations[0], [remote]) / Path(remote).name
    types = {}
    for line in file.read_text().splitlines()[1:]:
        pair, space, relation = line.split("\t")
        types[tuple(map(int, pair.split(",")))] = 4 * (space != "graph") + int(relation)
    return torch.tensor(list(types)).T, torch.tensor(list(types.values()))


def node_homophily(edge_index: Tensor, labels: Tensor) -> Tensor:
    """Share of each node's neighbours that carry its label (β_v, Equation 7).

    A node without neighbours gets NaN, so that it falls in no bin.

    Args:
        edge_index: Undirected edges, ``[2, E]``.
        labels: One class a node, ``[N]``.
    """
    node, neighbour = edge_index
    alike = torch.bincount(node[labels[node] == labels[neighbour]], minlength=len(labels))
    return alike.to(widest_float(labels.device)) / torch.bincount(node, minlength=len(labels))

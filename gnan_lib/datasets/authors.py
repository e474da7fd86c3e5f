"""What the GNAN paper's authors published with their code: weights, and the data of two figures.

Their repository states no licence, so these files are downloaded and never passed on.
"""

import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnan_lib import paths
from gnan_lib.choices import check_choice
from gnan_lib.datasets.download import Remote, fetch
from gnan_lib.datasets.fingerprint import pins
from gnan_lib.datasets.node import HOST, load_graph, read_as_published

_COMMIT = "seanli3/asgat/7277a7a9aa9d353cab3ead0ad38a431aca176016"


def authors_file(name: str) -> Path:
    """A file by its path in their repository, downloaded if need be, and checked."""
    hashes = pins("authors")["asgat"]["files"]
    check_choice("file of the authors'", name, hashes)
    path = paths.raw_dir() / "asgat" / name
    fetch(path.parent, {path.name: Remote(f"{HOST}/{_COMMIT}/{name}", hashes[name])})
    return path


@lru_cache(4)
def listed_edges(graph: str) -> Tensor:
    """A published graph's edges as the authors read them: directed, and with their loops."""
    load_graph(graph)  # Downloads the files, and checks them.
    edge_index: Tensor = read_as_published(graph).edge_index
    return edge_index


def plotted(graph: str) -> dict[str, Any]:
    """The numbers behind the authors' figures for a graph.

    Figure 2 has ``series`` of accuracies by tenths of β_v, and one of ``labels`` too many. The bars
    of Figures 4 and 5 are by the number of layers: no band removed, then each of width 1, 0.5 and
    0.25. Those stand in the authors' plotting script, which is read as text and never run.
    """
    if (file := f"citation/{graph}_beta_acc.pkl") in pins("authors")["asgat"]["files"]:
        stored = torch.load(authors_file(file), weights_only=True)
        series = [each.tolist() for each in stored["accs"]]
        return {"labels": stored["labels"], "series": np.round(series, 4).tolist()}
    script = authors_file("webkb/plot_freq_ablation.py").read_text(encoding="utf-8")
    bars = {}
    for layers in "21":
        pattern = rf"{graph.title()}_axis_values_by_\d+_{layers} = np.array\((.*)\)"
        found = re.findall(pattern, script)
        bars[layers] = np.concatenate([*map(json.loads, found)]).round(6).tolist()
    return bars

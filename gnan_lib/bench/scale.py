"""How ``candidates=64`` grows with the graph, and the memory that exact attention takes on PubMed.

Each case has a process of its own, so that its peak memory is its own.
"""

import gzip
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
import torch
from torch_geometric.data import Data

from gnan_lib import paths
from gnan_lib.bench.node import Row, race_training, warm_up
from gnan_lib.datasets.download import Remote, fetch
from gnan_lib.datasets.generated import block_model, hub_edges
from gnan_lib.datasets.node import load_graph
from gnan_lib.study.experiments.node_settings import GNANS, settings_for
from gnan_lib.training.problem import Problem

SIZES = (10_000, 30_000, 100_000, 300_000, 1_000_000)
_DBLP = "https://snap.stanford.edu/data/bigdata/communities/com-dblp.ungraph.txt.gz"


def _dblp_edges() -> torch.Tensor:
    file = paths.raw_dir() / "SNAP/com-dblp/raw/com-dblp.ungraph.txt.gz"
    fetch(file.parent, {file.name: Remote(_DBLP)})
    with gzip.open(file) as lines:
        pairs = np.loadtxt(lines, dtype=np.int64)
    return torch.from_numpy(pairs).unique(return_inverse=True)[1].T


def _peak_gigabytes(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e9
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e9
    if sys.platform == "linux":  # There, getrusage would count the peak of the parent process too.
        status = Path("/proc/self/status").read_text(encoding="utf-8")
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    import resource  # Windows has none.

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def _with_noise(edges: Callable[[], torch.Tensor]) -> Data:
    """Noise for features and labels costs the same as any others."""
    edge_index = edges()
    data = block_model(int(edge_index.max()) + 1, degree=0, features=32)
    data.edge_index = edge_index
    return data


def _case(
    graph: str, load: Callable[[], Data], method: str, candidates: int | None, device: torch.device
) -> Row:
    warm_up(device)
    work, data = "candidates" if candidates else "exact", load()
    changes = {"candidates": candidates} if candidates else {}
    problem = Problem.of(data, 0, device, graph)
    settings = settings_for(method, "pubmed", "published", changes)
    (row,) = race_training(work, problem, method, settings, 3, "")
    size = {"nodes": problem.nodes, "edges": problem.edge_index.size(1) // 2}
    return {**row, **size, "peak_gigabytes": _peak_gigabytes(device)}


def measure(device: torch.device) -> list[Row]:
    generated = (partial(_with_noise, partial(hub_edges, nodes)) for nodes in SIZES)
    cases = [
        *(("pubmed", partial(load_graph, "pubmed"), method, None) for method in GNANS[::-1]),
        *(("generated", load, "gnan-k", 64) for load in generated),
        ("com-dblp", partial(_with_noise, _dblp_edges), "gnan-k", 64),
    ]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return [pool.submit(_case, *case, device).result() for case in cases]

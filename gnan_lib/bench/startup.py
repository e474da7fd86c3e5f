"""How long a newcomer waits: for imports, a first call, and ``gnan fit`` on a small graph.

Every case is a new process with an empty folder for compiled kernels, unless it says otherwise.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from gnan_lib.bench.timing import race
from gnan_lib.datasets.generated import block_model

YARDSTICK = "import torch_geometric"
_FIRST_CALL = """
import time, torch
from gnan_lib import GNAN
x, edge_index, start = torch.randn(150, 16), torch.randint(150, (2, 400)), time.perf_counter()
GNAN(16, 32, 3)(x, edge_index).sum().backward()
print(time.perf_counter() - start)
"""
_FIT = "-m gnan_lib fit --edges edges.csv --nodes nodes.csv --label class --out fitted --device cpu"


def _python(folder: str, words: list[str], **variables: str) -> bytes:
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"NUMBA_CACHE_DIR": empty} | variables
        command = [sys.executable, *words]
        return subprocess.check_output(command, cwd=folder, env=environment, stderr=subprocess.PIPE)


def _write_graph(folder: Path) -> None:
    data = block_model(200)
    nodes = pd.DataFrame(data.x.numpy()).add_prefix("x").assign(**{"class": data.y.numpy()})
    nodes.to_csv(folder / "nodes.csv", index_label="id")
    edges = pd.DataFrame(data.edge_index.T.numpy(), columns=["source", "target"])
    edges.to_csv(folder / "edges.csv", index=False)


@contextmanager
def _busy() -> Iterator[None]:
    """With another process spinning for each core."""
    command = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(command) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for other in others:
            other.kill()
            other.wait()


def measure(device: torch.device) -> list[dict[str, Any]]:
    """Median seconds, and ``imports``: that time over the import of PyG's on an idle machine."""
    with tempfile.TemporaryDirectory() as folder:
        _write_graph(Path(folder))
        python, fit = partial(_python, folder), _FIT.split()
        idle = {
            YARDSTICK: partial(python, ["-c", YARDSTICK]),
            "import gnan_lib": partial(python, ["-c", "import gnan_lib"]),
            "gnan --help": partial(python, ["-m", "gnan_lib", "--help"]),
            "gnan results": partial(python, ["-m", "gnan_lib", "results"]),
            "gnan fit on 200 nodes": partial(python, fit),
        }
        times = race(idle, device, 3, warm_up=0)
        times["A first call on 150 nodes, after imports"] = float(python(["-c", _FIRST_CALL]))
        busy = {
            "gnan fit on a busy machine": partial(python, fit),
            "The same, held to one thread": partial(python, fit, OMP_NUM_THREADS="1"),
        }
        with _busy():
            times |= race(busy, device, 1, warm_up=0)
    return [
        {"work": name, "seconds": time, "imports": time / times[YARDSTICK]}
        for name, time in times.items()
    ]

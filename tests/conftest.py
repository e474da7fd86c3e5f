import os
import subprocess
import sys

import pytest
import torch
from hypothesis import settings

from gnan_lib import paths
from gnan_lib.kernels import jit

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _kernels_on_the_layers_small_graphs(request, monkeypatch):
    """Tests of the layers use small graphs to be quick, and would otherwise miss the kernels."""
    if request.path.parent.name in ("nn", "spectral"):
        monkeypatch.setattr(jit, "SMALL", 0)


@pytest.fixture(params=["kernels", "tensors", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request, monkeypatch):
    """Each route: the CPU kernels, the GPU's code on CPU tensors, and the GPU itself."""
    if request.param == "kernels":
        monkeypatch.setattr(jit, "SMALL", 0)
    if request.param == "tensors":
        monkeypatch.setattr(jit, "on_host", lambda tensor: False)
    return "cuda" if request.param == "cuda" else "cpu"


@pytest.fixture
def needs_data():
    """Skip unless this folder of data/raw is there; tests never download."""

    def check(folder):
        if not (paths.raw_dir() / folder).is_dir():
            pytest.skip(f"needs the data set in data/raw/{folder}")

    return check


@pytest.fixture
def gnan(tmp_path):
    """Run the command in a scratch folder with no data sets."""

    def call(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "gnan_lib", *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env={**os.environ, "GNAN_DATA": str(tmp_path)},
            check=False,
        )

    return call

"""Installs that are unlike a developer's checkout on Linux."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import gnan_lib

PROGRAM = """
import importlib, pkgutil, sys
import numpy, torch, torch_geometric
import gnan_lib.kernels, gnan_lib.nn
assert gnan_lib.__file__.startswith(sys.argv[1])
for package in (gnan_lib.kernels, gnan_lib.nn):
    for module in pkgutil.iter_modules(package.__path__, package.__name__ + "."):
        if "text" not in module.name and "triton" not in module.name:
            importlib.import_module(module.name)
gnan_lib.GNANConv(3, 2), gnan_lib.GNANPlus(3, 8, 2)
torch_geometric.nn.GATConv(3, 2)(torch.ones(2, 3), torch.tensor([[0, 1], [1, 0]]))
from gnan_lib.kernels.tiny import double
print(double(21))
"""
TINY = "from gnan_lib.kernels import jit\n@jit.serial\ndef double(x):\n    return 2 * x\n"


def test_layers_import_and_kernels_run_where_neither_install_nor_home_is_writable(tmp_path):
    # A file where a folder should be stops root too, which permissions do not.
    install = tmp_path / "gnan_lib"
    shutil.copytree(
        Path(gnan_lib.__file__).parent, install, ignore=shutil.ignore_patterns("__pycache__")
    )
    (install / "kernels/tiny.py").write_text(TINY)
    for file in [*install.rglob("__init__.py")]:
        file.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "NUMBA_", "PYG_"))}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path],
        cwd=tmp_path,
        env={**kept, "HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.stdout == "42\n", result.stderr


def test_the_benchmarks_import_without_unixs_resource_module(monkeypatch):
    from gnan_lib.bench import scale

    monkeypatch.setitem(sys.modules, "resource", None)
    assert "measure" in runpy.run_path(scale.__file__)


WITHOUT_EXTRAS = """
import sys
from typer.testing import CliRunner
from gnan_lib.cli import app
sys.modules.update(dict.fromkeys(["pandas", "jupytext", "distributed"]))
for words in ("claims", "book", "run speed", "notebooks", "sweep text --afresh --scheduler none"):
    result = CliRunner().invoke(app, words.split())
    print(result.exit_code, result.stderr.split()[-2])
"""


def test_a_command_names_the_extra_that_it_lacks(tmp_path):
    env = {**os.environ, "GNAN_DATA": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", WITHOUT_EXTRAS], env=env, text=True)
    assert said.splitlines() == ["1 book"] * 4 + ["1 cluster"]

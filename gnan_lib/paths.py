"""Where the study's files are."""

import os
from pathlib import Path

_BESIDE = Path(__file__).resolve().parent.parent
_IN_CHECKOUT = (_BESIDE / "_toc.yml").exists()
PROJECT = _BESIDE if _IN_CHECKOUT else _BESIDE / "gnan_lib_study"
"""The checkout, or the copy of its chapters and published records that a wheel installs."""
PUBLISHED = PROJECT / "data" / "results"
REPORTED = PROJECT / "data" / "reported"
BENCHMARKS = PROJECT / "data" / "benchmarks"
NOTEBOOKS = PROJECT / "notebooks"


def _data_dir() -> Path:
    default = PROJECT / "data" if _IN_CHECKOUT else "gnan-data"
    return Path(os.environ.get("GNAN_DATA") or default).resolve()


def raw_dir() -> Path:
    """Downloaded data sets: ``data/raw``, or ``$GNAN_DATA/raw``."""
    return _data_dir() / "raw"


def runs_dir() -> Path:
    """A reader's own records and cached weights: ``data/runs``, or ``$GNAN_DATA/runs``."""
    return _data_dir() / "runs"

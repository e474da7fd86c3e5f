"""Where the study's files are."""

import os
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
PUBLISHED = PROJECT / "data" / "results"
REPORTED = PROJECT / "data" / "reported"
BENCHMARKS = PROJECT / "data" / "benchmarks"
NOTEBOOKS = PROJECT / "notebooks"


def _data_dir() -> Path:
    return Path(os.environ.get("GNAN_DATA", PROJECT / "data")).resolve()


def raw_dir() -> Path:
    """Downloaded data sets: ``data/raw``, or ``$GNAN_DATA/raw``."""
    return _data_dir() / "raw"


def runs_dir() -> Path:
    """A reader's own records and cached weights: ``data/runs``, or ``$GNAN_DATA/runs``."""
    return _data_dir() / "runs"

"""The stored benchmarks."""

import json
from typing import NamedTuple

import pandas as pd

from gnan_lib import paths


class Benchmark(NamedTuple):
    """What ``gnan bench NAME --save`` stored, and the hardware and PyTorch that it ran on."""

    rows: pd.DataFrame
    machine: str

    @classmethod
    def load(cls, name: str, device: str = "cpu") -> "Benchmark | None":
        """None if nobody has measured it on that kind of device."""
        file = paths.BENCHMARKS / f"{name}-{device}.json"
        if not file.exists():
            return None
        stored = json.loads(file.read_bytes())
        place = stored["environment"]
        threads = f", {place['threads']} threads" if place["device"] == "cpu" else ""
        machine = f"{place['hardware']}{threads}, PyTorch {place['versions']['torch']}"
        return cls(pd.DataFrame(stored["rows"]), machine)

"""Time rivals side by side, and keep what a benchmark measured."""

import json
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from gnan_lib import paths
from gnan_lib.study.environment import describe


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """Wall time of one call, including whatever it queued on a GPU."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    start = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - start


def race(
    rivals: Mapping[str, Callable[[], object]], device: torch.device, rounds: int, warm_up: int = 1
) -> dict[str, float]:
    """Median seconds a call. Rivals take turns, so that a slow spell of the machine hits all."""
    laps = [
        {name: seconds(work, device) for name, work in rivals.items()}
        for _ in range(warm_up + rounds)
    ]
    return {name: statistics.median(lap[name] for lap in laps[warm_up:]) for name in rivals}


def save(name: str, device: torch.device, rows: list[dict[str, Any]]) -> Path:
    """Write ``data/benchmarks/<name>-<device>.json``: ``{"environment": ..., "rows": ...}``."""
    path = paths.BENCHMARKS / f"{name}-{device.type}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"environment": describe(device), "rows": rows}, indent=1) + "\n")
    return path

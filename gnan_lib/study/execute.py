"""Carry out one run, repeatably."""

import time
from pkgutil import resolve_name

from joblib import cpu_count

from gnan_lib.study.spec import Runner, RunSpec
from gnan_lib.study.store import Record
from gnan_lib.training import progress

TIMED = "node-density"
"""The task whose result is a time."""
# Task -> "module:function" in study.runners, with the signature (spec, device) -> Outcome.
RUNNERS = {
    "node": "node:run",
    "node-statistics": "probes:statistics",
    "node-structure": "probes:structure",
    "node-density": "probes:density",
    "node-bands": "probes:bands",
    "node-heads": "probes:heads",
    "node-candidates": "probes:candidates",
    "node-control": "controls:run",
    "node-block-model": "controls:on_block_model",
    "node-search": "search:run",
    "node-ego": "probes:ego",
    "node-two-hop": "authors:retrained",
    "authors": "authors:run",
    "graph": "graph:run",
    "graph-example": "graph_example:run",
    "text": "text:run",
    "text-centrality": "text_centrality:run",
}
_IN_FLOAT64 = ("node-bands", "node-density")


def threads_for(spec: RunSpec) -> int:
    """BERT and timed runs use every core; other runs use one each and run side by side.

    The count never depends on what else is running, since it changes the order of sums.
    """
    return cpu_count() if spec.task.startswith(("text", TIMED)) else 1


def execute(
    spec: RunSpec, device: str = "auto", afresh: str = "", runner: Runner | None = None
) -> Record:
    """Run ``spec`` in this process.

    Args:
        afresh: The name of a sweep that trusts no cached weights but those it trained itself.
        runner: What to call in place of the task's own.
    """
    from gnan_lib.kernels import jit
    from gnan_lib.study.environment import describe
    from gnan_lib.study.model_cache import only_from
    from gnan_lib.training.runtime import float64_device, repeatable, resolve_device

    progress.reached.clear()
    target = resolve_device(device)
    if spec.task in _IN_FLOAT64:
        target = float64_device(target)
    runner = runner or resolve_name(f"gnan_lib.study.runners.{RUNNERS[spec.task]}")
    threads = threads_for(spec) if target.type == "cpu" else 1
    with repeatable(spec.seed, target, threads), only_from(afresh), jit.always():
        start = time.perf_counter()
        outcome = runner(spec, target)
        seconds = round(time.perf_counter() - start, 3)
        environment = {**describe(target), "precision": outcome.precision}
    metrics = {name: round(float(value), 6) for name, value in outcome.metrics.items()}
    return Record(spec, metrics, seconds, environment, outcome.details)

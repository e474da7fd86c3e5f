"""A search for one method's settings on one split, with Optuna. It is given no test label."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import optuna
import torch
from torch import nn

from gnan_lib.errors import StudyError
from gnan_lib.study.runners.node import problem_of
from gnan_lib.study.spec import Outcome, RunSpec
from gnan_lib.training import progress
from gnan_lib.training.node import train
from gnan_lib.training.problem import Problem, build_model

RANDOM_TRIALS = 8
"""Trials drawn at random, before the tree-structured Parzen estimator takes over."""
UNPRUNED_TRIALS = 5
CHECK_EVERY = 50
"""At each multiple of this many epochs, a trial below the median of the finished ones is pruned."""


def blinded(problem: Problem) -> Problem:
    """Without test nodes, and with every label outside training and validation overwritten."""
    known = torch.cat([problem.train, problem.val])
    labels = torch.full_like(problem.labels, problem.shape[1] - 1)  # This keeps the class count.
    labels[known] = problem.labels[known]
    return replace(problem, labels=labels, test=problem.test[:0])


def _draw(trial: optuna.Trial, name: str, options: Any) -> Any:
    if isinstance(options, Mapping):
        return float(f"{trial.suggest_float(name, **options, log=True):.2g}")
    return trial.suggest_categorical(name, options)


def search(
    method: str,
    problem: Problem,
    space: Mapping[str, Any],
    fixed: Mapping[str, Any],
    trials: int,
    seed: int,
    *,
    build: Callable[[str, Mapping[str, Any], Problem], nn.Module] = build_model,
    draw: Callable[[optuna.Trial], dict[str, Any]] | None = None,
) -> Outcome:
    """The settings with the best validation score; of equals, those with the lowest loss.

    Every trial starts from ``seed``, so training with the chosen settings repeats the best trial.

    Args:
        space: For each setting, a list of options, or ``low`` and ``high`` on a logarithmic scale.
        fixed: The other settings.
        draw: Draws further settings, which take the place of any of the same name in ``space``.
    """
    problem = blinded(problem)
    tried: list[dict[str, Any]] = []

    def objective(trial: optuna.Trial) -> float:
        progress.reached["trial"] = trial.number + 1, trials
        drawn = draw(trial) if draw else {}
        drawn |= {name: _draw(trial, name, space[name]) for name in space if name not in drawn}
        settings = {**fixed, **drawn}

        def hopeless(epoch: int, best_score: float) -> bool:
            if epoch % CHECK_EVERY or epoch == settings["max_epochs"]:
                return False
            trial.report(best_score, epoch)
            return bool(trial.should_prune())

        torch.manual_seed(seed)
        trained = train(build(method, settings, problem), problem, settings, hopeless)
        loss, score = (round(value, 6) for value in trained.history[trained.best_epoch - 1])
        summary = {"score": score, "loss": loss, "epochs": len(trained.history)}
        tried.append({**summary, "pruned": trained.abandoned, "settings": drawn})
        if trained.abandoned:
            raise optuna.TrialPruned
        return score

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=UNPRUNED_TRIALS),
        ).optimize(objective, trials)
    finally:
        optuna.logging.set_verbosity(verbosity)
    if not (finished := [trial for trial in tried if not trial["pruned"]]):
        raise StudyError("The search finished no trial.")
    best = max(finished, key=lambda trial: (trial["score"], -trial["loss"]))
    details = {"chosen": best["settings"], "optuna": optuna.__version__, "trials": tried}
    return Outcome({"val_score": best["score"], "val_loss": best["loss"]}, details)


def run(spec: RunSpec, device: torch.device) -> Outcome:
    """Search ``settings["space"]`` for ``settings["trials"]`` trials."""
    fixed = spec.settings["fixed"]
    problem = problem_of(spec, device, row_norm=fixed.get("row_norm", 1)).under(fixed)
    return search(spec.method, problem, **spec.settings, seed=spec.seed)

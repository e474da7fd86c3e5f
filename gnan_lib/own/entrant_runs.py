"""The runs of a comparison: the study's own, with a reader's model or a reader's graph put in."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import optuna
import torch
from torch import Tensor, nn

from gnan_lib.datasets import tu
from gnan_lib.datasets.own import Graph
from gnan_lib.datasets.table import DataSet
from gnan_lib.errors import StudyError
from gnan_lib.methods import Settings
from gnan_lib.nn.graph_checks import Attention
from gnan_lib.own.entrant import Entrant, Loaded
from gnan_lib.study.runners import graph, node, search
from gnan_lib.study.spec import Outcome, RunSpec
from gnan_lib.training.inputs import own_problem
from gnan_lib.training.problem import Problem, build_model

_FOR_ADAM = ("lr", "weight_decay")


def _described(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a {str(value.dtype).removeprefix('torch.')} tensor of shape {list(value.shape)}"
    return f"a {type(value).__name__}" + (f" of {len(value)}" if isinstance(value, tuple) else "")


def _called(what: str, function: Any, *arguments: Any, **keywords: Any) -> Any:
    """A call that does not fit the signature fails outside the reader's file, so has no line."""
    try:
        inspect.signature(getattr(function, "forward", function)).bind(*arguments, **keywords)
    except TypeError as error:
        raise StudyError(f"Cannot call {what}: {error}.") from None
    return function(*arguments, **keywords)


def _built(make: type[nn.Module], call: str, *arguments: Any, **keywords: Any) -> nn.Module:
    return _called(f"{make.__name__}({call})", partial(make), *arguments, **keywords)


class _Classifier(nn.Module):
    """Hands a reader's model plain tensors of its own, and checks what comes back."""

    def __init__(self, model: nn.Module, problem: Problem) -> None:
        super().__init__()
        self.model, self.name = model, type(model).__name__
        if not any(weight.requires_grad for weight in model.parameters()):
            raise StudyError(f"{self.name} has no parameters to train.")
        self.inputs = problem.x.to_dense().clone(), problem.edge_index.clone()
        self.shape = problem.nodes, problem.shape[1]

    def forward(self, *_: Any) -> Tensor:
        logits = _called(f"{self.name}.forward(x, edge_index)", self.model, *self.inputs)
        if (
            not torch.is_tensor(logits)
            or logits.shape != self.shape
            or not logits.is_floating_point()
        ):
            raise StudyError(
                f"{self.name} returned {_described(logits)}. It must return logits of shape "
                f"{list(self.shape)}: a row a node, and a column a class."
            )
        if self.training and not logits.requires_grad:
            raise StudyError(f"{self.name}'s logits have no gradient; are they detached?")
        if any(tensor._version for tensor in self.inputs):
            raise StudyError(f"{self.name} changes x or edge_index in place; change a copy.")
        return logits


class _Pooling(nn.Module):
    """Calls a reader's pooling as ``TopKPooling`` is called, with attention if it asks for that."""

    def __init__(self, make: type[nn.Module], width: int, ratio: float) -> None:
        super().__init__()
        self.pool, self.name = (
            _built(make, "in_channels, ratio=...", width, ratio=ratio),
            make.__name__,
        )
        self.attends = "attention" in inspect.signature(self.pool.forward).parameters

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor, attention: Attention) -> Any:
        extra = {"attention": attention} if self.attends else {}
        call = f"{self.name}.forward(x, edge_index, batch=...)"
        pooled = _called(call, self.pool, x, edge_index, batch=batch, **extra)
        parts = [*pooled[:2], *pooled[3:4]] if isinstance(pooled, tuple) else []
        shapes = [part.shape for part in parts if isinstance(part, Tensor)]
        if [*map(len, shapes)] != [2, 2, 1] or shapes[0] != (*shapes[2], x.size(1)):
            raise StudyError(
                f"{self.name} returned {_described(pooled)}. It must return a tuple that begins "
                f"x [kept, {x.size(1)}], edge_index [2, edges], edge_attr, batch [kept]."
            )
        if parts[1].numel() and parts[1].max() >= len(parts[0]):
            raise StudyError(
                f"{self.name} returned edges to dropped nodes; renumber the kept ones."
            )
        return *parts[:2], None, parts[2], None, None


def _own_settings(loaded: Loaded, trial: Any) -> Settings:
    if not loaded.search_space:
        return {}
    settings = _called("search_space(trial)", loaded.search_space, trial)
    if not isinstance(settings, Mapping):
        raise StudyError(
            f"search_space must return a dict of settings, not {_described(settings)}."
        )
    return dict(settings)


def _drawn(loaded: Loaded, trial: optuna.Trial) -> Settings:
    """A record keeps the draws, as text so that 1.0 stays a float, and the settings follow.

    ``search_space`` may therefore return what JSON cannot hold, such as a class of activation.
    """
    own = _own_settings(loaded, trial)
    rates = {name: float(own[name]) for name in _FOR_ADAM if name in own}
    return {**rates, "drawn": json.dumps(trial.params, sort_keys=True)}


def _model(loaded: Loaded, _: str, settings: Mapping[str, Any], problem: Problem) -> nn.Module:
    own = _own_settings(loaded, optuna.trial.FixedTrial(json.loads(settings["drawn"])))
    own = {name: value for name, value in own.items() if name not in _FOR_ADAM}
    call = ", ".join(["in_channels", "out_channels", *(f"{name}=..." for name in own)])
    model = _built(loaded.make, call, *problem.shape, **own)
    return _Classifier(model.to(problem.labels.device), problem)


@dataclass(frozen=True)
class Runner:
    """Carries out any run of one comparison. It holds all that a remote worker lacks."""

    entrant: Entrant
    datasets: Mapping[str, DataSet[Any]]

    def __call__(self, spec: RunSpec, device: torch.device) -> Outcome:
        if "code" not in spec.settings.get("fixed", spec.settings):
            return self._run(spec, device, None)
        with self.entrant.loaded() as loaded:
            return self._run(spec, device, loaded)

    def _run(self, spec: RunSpec, device: torch.device, loaded: Loaded | None) -> Outcome:
        row, settings = self.datasets[spec.dataset], spec.settings
        if spec.task == "graph":
            pooling = partial(_Pooling, loaded.make) if loaded else None
            return graph.outcome(spec, tu.load(row), device, pooling)
        row_norm = settings.get("fixed", settings)["row_norm"]
        if isinstance(row.source, Graph):
            problem, _ = own_problem(row.source, row.source.split(spec.split), device, row_norm)
        else:
            problem = node.problem_of(spec, device, row_norm=row_norm)
        build: Any = partial(_model, loaded) if loaded else build_model
        if spec.task == "node":
            return node.outcome(build(spec.method, settings, problem), problem, settings)
        draw = partial(_drawn, loaded) if loaded else None
        return search.search(
            spec.method, problem, **settings, seed=spec.seed, build=build, draw=draw
        )

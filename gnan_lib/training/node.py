"""The one loop, and the one stopping rule, for every node classifier."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from sklearn.metrics import f1_score, roc_auc_score
from torch import Tensor, nn
from torch.nn import functional

from gnan_lib.errors import StudyError
from gnan_lib.kernels import jit
from gnan_lib.nn.gnan import GNAN, attend
from gnan_lib.nn.sampled import SampledModel
from gnan_lib.spectral.attention import TopKAttention
from gnan_lib.spectral.blocks import BlockAttention
from gnan_lib.training import progress
from gnan_lib.training.problem import Problem

AHEAD = 10
"""Epochs that a GPU trains between two looks at their scores, each of which waits for it."""


class Epoch(NamedTuple):
    """One pass over the training nodes, then the validation scores and every node's logits.

    Attributes:
        weights: The model's at this epoch, if it may have moved on since.
    """

    val_loss: float
    val_score: float
    logits: Tensor
    weights: dict[str, Tensor] | None = None


def _weights(model: nn.Module) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in model.state_dict().items()}


def _roc_auc(logits: Tensor, labels: Tensor) -> float:
    return float(roc_auc_score(labels.cpu(), (logits[:, 1] - logits[:, 0]).nan_to_num().cpu()))


def _adam(model: nn.Module, settings: Mapping[str, Any]) -> torch.optim.Adam:
    """With weight decay, except on the parameters that a module's ``undecayed()`` lists."""
    exempt = [p for module in model.modules() for p in getattr(module, "undecayed", list)()]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in model.parameters() if not any(p is other for other in exempt)]}
    ]
    groups += [{"params": exempt, "weight_decay": 0}] if exempt else []
    return torch.optim.Adam(
        groups, settings["lr"], weight_decay=settings["weight_decay"], fused=True
    )


def class_weights(labels: Tensor, classes: int) -> Tensor:
    """A weight a class, such that these nodes' weights sum to 1, shared equally by the classes."""
    sizes = labels.bincount(minlength=classes)
    return (sizes > 0) / (sizes.clamp(min=1) * sizes.count_nonzero())


def epochs(
    model: nn.Module, problem: Problem, settings: Mapping[str, Any], ahead: int = AHEAD
) -> Iterator[Epoch]:
    """Train with Adam for as long as the caller asks. No test label is read.

    With the setting ``balance``, every class counts alike in the losses and in the score. On a GPU
    the model runs up to ``ahead`` epochs ahead of those that were asked for.
    """
    x, edge_index, train, val = problem.x, problem.edge_index, problem.train, problem.val
    train_labels, val_labels = problem.labels[train], problem.labels[val]
    optimiser = _adam(model, settings)
    train_weights, val_weights = (
        class_weights(labels, problem.shape[1]) if settings.get("balance") else None
        for labels in (train_labels, val_labels)
    )

    def losses() -> Iterator[Tensor]:
        if isinstance(model, SampledModel):
            if train_weights is None:
                order = torch.randperm(len(train), device=train.device)
            else:
                order = train_weights[train_labels].multinomial(len(train), replacement=True)
            for batch in order.split(model.batch):
                yield model.batch_loss(x, train[batch], train_labels[batch])
        else:
            logits = model(x, edge_index, **problem.weights)
            yield functional.cross_entropy(
                logits.index_select(0, train), train_labels, train_weights
            )

    def epoch() -> tuple[Tensor, Tensor, dict[str, Tensor] | None]:
        model.train()
        for loss in losses():
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        del loss  # Its graph holds the last selection.
        model.eval()
        with torch.no_grad():
            logits = model(x, edge_index, **problem.weights)
            held_out = logits[val]
            correct = held_out.argmax(1) == val_labels
            if val_weights is not None:  # Counted by class, so that equal recalls tie exactly.
                correct = val_labels.new_zeros(len(val_weights)).index_add(
                    0, val_labels, correct.long()
                )
                correct = correct * val_weights * len(val)
            val_loss = functional.cross_entropy(held_out, val_labels, val_weights)
        return (
            torch.stack([val_loss, correct.sum()]),
            logits,
            _weights(model) if ahead > 1 else None,
        )

    ahead, by_auc = 1 if jit.on_host(val) else ahead, settings.get("metric") == "roc_auc"
    while True:
        scores, *rest = zip(*(epoch() for _ in range(ahead)), strict=True)
        for (loss, right), logits, weights in zip(torch.stack(scores).tolist(), *rest, strict=True):
            score = _roc_auc(logits[val], val_labels) if by_auc else right / len(val)
            yield Epoch(loss, score, logits, weights)


@dataclass
class Stopping:
    """Stop after ``patience`` epochs with no gain in validation loss or score.

    With ``keep="both"``, the paper's rule, the epoch to report is the last one at which both were
    at their best so far. With ``keep="score"`` it has the best score and, of equals, the lowest
    loss: a large model's score often rises long after its loss has turned.
    """

    patience: int
    keep: str = "both"
    loss: float = math.inf
    score: float = -math.inf
    waited: int = 0
    kept_loss: float = math.inf
    kept_score: float = -math.inf

    def is_best(self, loss: float, score: float) -> bool:
        best = loss <= self.loss and score >= self.score
        if self.keep == "score":
            best = math.isfinite(loss) and (score, -loss) > (self.kept_score, -self.kept_loss)
        if best:
            self.kept_loss, self.kept_score = loss, score
        self.waited = 0 if loss < self.loss or score > self.score else self.waited + 1
        self.loss, self.score = min(self.loss, loss), max(self.score, score)
        return best

    @property
    def done(self) -> bool:
        return self.waited >= self.patience


@dataclass
class Trained:
    """A model with the weights of its reported epoch, and that epoch's logits for every node."""

    model: nn.Module
    logits: Tensor
    best_epoch: int
    history: list[tuple[float, float]] = field(repr=False)
    """Validation loss and score, an entry an epoch."""
    abandoned: bool = False


def train(
    model: nn.Module,
    problem: Problem,
    settings: Mapping[str, Any],
    hopeless: Callable[[int, float], bool] = lambda epoch, best_score: False,
    watch: Callable[[Epoch], object] = lambda epoch: None,
) -> Trained:
    """Run :func:`epochs` until :class:`Stopping` is done, or a search calls the run hopeless.

    ``watch`` is called after each epoch.
    """
    stopping = Stopping(settings["patience"], settings.get("keep", "both"))
    history, best, abandoned = [], None, False
    for number, epoch in zip(
        range(1, settings["max_epochs"] + 1), epochs(model, problem, settings), strict=False
    ):
        progress.reached["epoch"] = number, settings["max_epochs"]
        history.append(epoch[:2])
        watch(epoch)
        if stopping.is_best(*epoch[:2]):
            best = number, epoch.logits, epoch.weights or _weights(model)
        if stopping.done or (abandoned := hopeless(number, stopping.score)):
            break
    if best is None:
        raise StudyError("No epoch had a finite validation loss; check lr and max_epochs.")
    model.load_state_dict(best[2])
    return Trained(model, best[1], best[0], history, abandoned)


def accuracy(logits: Tensor, problem: Problem) -> float:
    """On the test nodes. With one label a node, this is also micro-F1."""
    return float((logits.argmax(1) == problem.labels)[problem.test].cpu().double().mean())


def score(trained: Trained, problem: Problem) -> dict[str, float]:
    """Validation and test metrics at the reported epoch, as fractions."""
    metrics = {"val_loss": trained.history[trained.best_epoch - 1][0]}
    for part, nodes in {"val": problem.val, "test": problem.test}.items():
        logits, labels = trained.logits[nodes].cpu(), problem.labels[nodes].cpu()
        if len(nodes):
            metrics[f"{part}_accuracy"] = float((logits.argmax(1) == labels).double().mean())
            metrics[f"{part}_macro_f1"] = float(f1_score(labels, logits.argmax(1), average="macro"))
        if logits.size(1) == len(labels.unique()) == 2:
            metrics[f"{part}_roc_auc"] = _roc_auc(logits, labels)
    return metrics


def rounded(values: Tensor, digits: int = 4) -> Any:
    """Nested lists with this many significant digits, to keep records small."""
    if values.dim():
        return [rounded(value, digits) for value in values.cpu()]
    return float(f"{float(values):.{digits}g}")


@torch.no_grad()
def describe_layers(model: GNAN, problem: Problem) -> list[dict[str, Any]]:
    """For each layer, by head: the filter's coefficients and where its attention goes."""
    attentions = attend(model.layers, problem.edge_index, problem.nodes, **problem.weights)
    layers, filters = [], [layer.coefficients() for layer in model.layers if layer.order]
    for coefficients, attention in zip(filters, attentions, strict=False):
        if isinstance(attention, TopKAttention | BlockAttention):
            summary = {name: rounded(v, 3) for name, v in attention.summary()._asdict().items()}
            layers.append({"coefficients": rounded(coefficients), **summary})
    return layers

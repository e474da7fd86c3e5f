"""Train a node classifier on your own graph, save it, and apply it again."""

import json
import re
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch_geometric.data import Data

from gnan_lib.choices import check_choice
from gnan_lib.datasets.objects import as_graph
from gnan_lib.datasets.own import Graph
from gnan_lib.datasets.screening import screened
from gnan_lib.files import together
from gnan_lib.kernels import jit
from gnan_lib.methods import NODE_METHODS, fit_defaults
from gnan_lib.nn.deep import NORMS
from gnan_lib.nn.plus import GNANPlus
from gnan_lib.nn.plus_top_k import TopKPlus
from gnan_lib.training.edges import WORDS, edge_settings, offered, with_edges
from gnan_lib.training.inputs import Inputs, own_problem
from gnan_lib.training.node import score, train
from gnan_lib.training.problem import Problem, build_model
from gnan_lib.training.runtime import repeatable, resolve_device

FORMAT = 2
METHODS = tuple(fit_defaults())
_RATES = ("dropout", "input_dropout", "skip_dropout", "teleport", "evenness")
_WORDS = {"norm": tuple(NORMS), "keep": ("both", "score")}


@dataclass(frozen=True)
class Fitted:
    """A trained model and what it says about one graph. Rows follow ``graph.ids``.

    Attributes:
        settings: With ``directed`` or ``weighted`` on, if the model reads that much of an edge.
        metrics: Of the training run, as fractions: ``val_accuracy``, ``test_accuracy`` and so on.
            There are no test metrics if the split has no test nodes.
        probabilities: ``[N, classes]``, on the CPU.
        classes: The label that each column of ``probabilities`` stands for.
        model: In evaluation mode, and called as ``model(problem.x, problem.edge_index,
            **problem.weights)``. For another graph, use :meth:`save` and :func:`load`.
        problem: The scaled features, the edges, and the nodes of each part of the split.
        history: Validation loss and accuracy, an entry an epoch; both are balanced if training
            was. A loaded model has none.
    """

    method: str
    settings: Mapping[str, Any]
    metrics: Mapping[str, float]
    classes: Sequence[Any]
    probabilities: Tensor = field(repr=False)
    model: nn.Module = field(repr=False)
    problem: Problem = field(repr=False)
    graph: Graph = field(repr=False)
    inputs: Inputs = field(repr=False)
    history: Sequence[tuple[float, float]] = field(default=(), repr=False)

    @property
    def predictions(self) -> Tensor:
        """Each node's likeliest class, ``[N]``, as a position in ``classes``."""
        return self.probabilities.argmax(1)

    @property
    def labels(self) -> dict[Hashable, Any]:
        """Each node's predicted label, by its id."""
        predicted = (self.classes[index] for index in self.predictions.tolist())
        return dict(zip(self.graph.ids, predicted, strict=True))

    @property
    def columns(self) -> dict[str, str]:
        """The columns or attributes that the model uses, each with what it was read as."""
        return self.inputs.columns()

    def save(self, folder: Path | str) -> None:
        """Write ``model.json`` and ``model.safetensors``, which :func:`load` reads.

        Both are written or neither is, and they replace nothing but an earlier model.
        """
        check_replaceable(folder := Path(folder))
        state = self.model.state_dict().items()
        weights = safetensors.torch.save({k: v.cpu().contiguous().clone() for k, v in state})
        description = {
            "format": FORMAT,
            "method": self.method,
            "settings": self.settings,
            "metrics": self.metrics,
            "classes": list(self.classes),
            "inputs": vars(self.inputs),
            "sha256": sha256(weights).hexdigest(),
        }
        text = json.dumps(description, ensure_ascii=False)
        with together(folder) as scratch:
            (scratch / "model.safetensors").write_bytes(weights)
            (scratch / "model.json").write_text(text + "\n", encoding="utf-8")


def check_replaceable(folder: Path) -> None:
    """Refuse a folder in which saving a model would overwrite anything but an earlier one."""
    description = folder / "model.json"
    if description.is_file():
        with description.open("rb") as file:
            if re.match(rb'\s*{\s*"format": \d+,\s*"method": ', file.read(100)):
                return
    for path in (description, folder / "model.safetensors"):
        if path.exists():
            raise FileExistsError(
                f"{path} is not part of an earlier result. Move it, or choose another folder."
            )
    if folder.is_file():
        raise FileExistsError(f"{folder} is a file, so it cannot hold a model.")


def settings_of(method: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The method's defaults, then ``changes``. Unknown names and impossible values are refused."""
    check_choice("method", method, fit_defaults())
    settings = fit_defaults()[method]
    examples = {**settings, **NODE_METHODS[method].optional}
    for name, value in changes.items():
        check_choice(f"setting of {method}", name, examples)
        if value is None:
            continue
        if name in _WORDS:
            wanted, fine = f"one of {', '.join(_WORDS[name])}", value in _WORDS[name]
        elif isinstance(examples[name], bool):
            wanted, fine = "True or False", value in (True, False)
        elif isinstance(examples[name], int):
            wanted, fine = (
                "a whole number of at least 1",
                isinstance(value, Integral) and int(value) >= 1,
            )
        else:
            low, high = -torch.inf if name == "threshold" else 0, 1 if name in _RATES else torch.inf
            wanted = f"a number from {low} to {high}"
            fine = isinstance(value, Real) and low <= float(value) <= high
        if not fine:
            raise ValueError(f"{name} must be {wanted}, not {value!r}.")
        settings[name] = type(examples[name])(value)
    return settings


def is_unequal(labels: Tensor) -> bool:
    """Whether a model that goes by accuracy is apt to ignore the smallest of these classes."""
    sizes = labels.unique(return_counts=True)[1]
    return bool(sizes.max() > 3 * sizes.min())


def fit(
    data: Any,
    method: str = "gnan-k",
    split: int = 0,
    seed: int = 0,
    *,
    device: str | torch.device = "auto",
    label: str | None = None,
    features: Sequence[str] | str | None = None,
    trust: Sequence[str] = (),
    balance: bool | None = None,
    **settings: Any,
) -> Fitted:
    """Train under the study's protocol. ``data`` and the random number generators stay as they are.

    A warning names any feature that is left out, such as one that encodes the label.

    Args:
        data: A PyG ``Data``, in which ``y = -1`` marks a node to predict, or a networkx graph.
        method: ``gnan-k``, ``gnan-t``, our ``gnan-plus``, or a baseline such as ``mlp`` or ``gcn``.
        split: Which column of the masks. Without masks, the seed of a stratified 48/32/20 split.
        label: The networkx attribute to predict; by default ``label``, or else ``y``.
        features: The networkx attributes to use; by default the vector ``x``, or else all others.
        trust: Features to use even if they seem to give the label away.
        balance: Let every class count alike, in the loss and in choosing the epoch, so that rare
            ones are found. By default this is done if one has over three times another's nodes.
        settings: Changes to the method's defaults, such as ``k=5`` or ``max_epochs=100``.
            ``directed`` and ``weighted`` overrule what is read of the edges, where a method can.

    Example:
        >>> from gnan_lib.datasets.generated import block_model
        >>> fitted = fit(block_model(100), k=5, max_epochs=20)
        >>> fitted.probabilities.shape
        torch.Size([100, 2])
    """
    chosen, target = settings_of(method, settings), resolve_device(device)
    for name, value in {"split": split, "seed": seed}.items():
        if not isinstance(value, Integral):
            raise ValueError(f"{name} must be a whole number, not {value!r}.")
    graph = as_graph(data, label, features)
    if not graph.classes and not isinstance(data, Data | Graph):
        raise ValueError("No node has a label. Name the attribute that holds them: label='...'.")
    masks = graph.split(split)
    balanced = is_unequal(graph.y[masks["train_mask"]]) if balance is None else balance
    fitted = fit_graph(screened(graph, trust), method, chosen, masks, seed, target, balanced)
    row = NODE_METHODS[method]
    unread = [WORDS[name] for name in offered(graph) if name not in row.optional]
    notes = [f"{row.title} does not read the edges' {' or '.join(unread)}."] if unread else []
    if notes := [*fitted.graph.notes, *notes]:
        warnings.warn("\n".join(notes), stacklevel=2)
    return fitted


def fit_graph(
    graph: Graph,
    method: str,
    chosen: Mapping[str, Any],
    masks: Mapping[str, Tensor],
    seed: int,
    target: torch.device,
    balanced: bool,
) -> Fitted:
    """:func:`fit`, once the graph is screened and split, and the settings are complete."""
    # A few rare nodes make the balanced loss turn early, so the score alone picks the epoch.
    loop = {"keep": "score", **chosen, "balance": True} if balanced else chosen
    # A small graph gains nothing from more threads, and on a busy machine would wait for them.
    threads = 1 if len(graph.ids) <= jit.SMALL else None
    with repeatable(seed, target, threads), torch.enable_grad():
        problem, inputs = own_problem(graph, masks, target, chosen.get("row_norm", 1))
        chosen = edge_settings(method, chosen, graph, problem)
        problem = with_edges(problem, graph, chosen)
        trained = train(build_model(method, chosen, problem), problem, loop)
    if chosen.get("weighted") and isinstance(trained.model, GNANPlus):
        chosen["weighted"] = trained.model.reading.weighted  # If not, a new graph needs none.
    metrics, probabilities = score(trained, problem), trained.logits.softmax(1).cpu()
    state = trained.model, problem, graph, inputs, trained.history
    return Fitted(method, chosen, metrics, graph.classes, probabilities, *state)


def _is_top_k(method: str, settings: Mapping[str, Any]) -> bool:
    return method == "gnan-plus" and "k" in settings


def read_model(folder: Path | str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """A saved model's description, checked and with its :class:`Inputs`, and its weights."""
    try:
        saved = json.loads(Path(folder, "model.json").read_bytes())
        if saved["format"] not in range(1, FORMAT + 1):
            raise ValueError(f"it has format {saved['format']!r}; this release reads 1 to {FORMAT}")
        stored = Path(folder, "model.safetensors").read_bytes()
        if saved["format"] > 1 and saved["sha256"] != sha256(stored).hexdigest():
            raise ValueError(
                "model.safetensors does not have the checksum in model.json, so it is damaged or "
                "comes from another fit"
            )
        method, settings = saved["method"], dict(saved["settings"])
        description = {
            "method": method,
            "settings": settings if _is_top_k(method, settings) else settings_of(method, settings),
            "metrics": saved["metrics"],
            "classes": list(saved["classes"]),
            "inputs": Inputs(**saved["inputs"]),
        }
        return description, safetensors.torch.load(stored)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, SafetensorError) as error:
        raise ValueError(f"Cannot load a model from {folder}: {error}") from None


def load(
    folder: Path | str,
    data: Any,
    *,
    device: str | torch.device = "auto",
    label: str | None = None,
    features: Sequence[str] | str | None = None,
) -> Fitted:
    """Apply a saved model to the graph that it was trained on, or to another with its features.

    The files hold only numbers and text, so nothing in them is executed. ``data`` needs no labels,
    and its features are chosen, read, filled in and scaled as the training graph's were.
    """
    target, graph = resolve_device(device), as_graph(data, label, features)
    saved, weights = read_model(folder)
    method, settings, metrics, classes, inputs = saved.values()
    # The models take their number of classes from the largest label.
    labels = torch.full([len(graph.ids)], len(classes) - 1, device=target)
    nobody, edge_index = labels[:0], graph.edge_index.to(target)
    with repeatable(0, target), torch.no_grad():
        x = inputs(graph, target, settings.get("row_norm", 1))
        problem = Problem("this graph", x, edge_index, labels, nobody, nobody, nobody)
        problem = with_edges(problem, graph, settings)
        try:
            if _is_top_k(method, settings):
                model: nn.Module = TopKPlus(*problem.shape, settings).to(target)
            else:
                model = build_model(method, settings, problem)
            model.eval().load_state_dict(weights)
        except (RuntimeError, LookupError, TypeError) as error:
            raise ValueError(f"The weights in {folder} do not match model.json: {error}") from None
        probabilities = model(x, problem.edge_index, **problem.weights).softmax(1).cpu()
    return Fitted(method, settings, metrics, classes, probabilities, model, problem, graph, inputs)

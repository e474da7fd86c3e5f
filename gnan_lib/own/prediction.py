"""A saved model on new files."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from gnan_lib.datasets.own import by_column
from gnan_lib.datasets.sheets import read_like
from gnan_lib.own.comparison import fitting_threads
from gnan_lib.training.edges import WORDS, offered
from gnan_lib.training.fit import Fitted, load, read_model
from gnan_lib.training.inputs import Unfamiliar


def predict(
    folder: Path | str, edges: Path | str, nodes: Path | str, device: str = "auto", **changes: Any
) -> Fitted:
    """Read the files as the model's own were read, and apply it. See ``graph.notes`` for surprises.

    Args:
        folder: A model, or the result of ``gnan fit`` that holds it.
        changes: Options of ``read_graph`` in which these files differ from the training files.
    """
    if Path(folder, "model", "model.json").exists() and not Path(folder, "model.json").exists():
        folder = Path(folder, "model")
    saved, numeric, text = read_model(folder)[0], list[str](), list[str]()
    inputs, weighted = saved["inputs"], saved["settings"].get("weighted")
    for name, places in by_column(inputs.features).items():
        if isinstance(part := inputs.features[places[0]][1], int):
            raise ValueError(
                f"This model was trained in Python on the vector {name!r}, which is no column of a "
                "table. Apply it there, with gnan_lib.training.fit.load."
            )
        (numeric if part is None and name not in inputs.dates else text).append(name)
    given = {name: value for name, value in changes.items() if value is not None}
    reading = inputs.reading if weighted else {**inputs.reading, "weight": None}
    graph = read_like(Path(edges), Path(nodes), reading, numeric, text, given)
    with fitting_threads(graph), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Unfamiliar)
        fitted = load(folder, graph, device=device)
    surprises = [str(warning.message) for warning in caught if warning.category is Unfamiliar]
    uses = [
        f"The model {'uses' if fitted.settings.get(name) else 'does not use'} the edges' {word}."
        for name, word in WORDS.items()
        if name in offered(graph) or fitted.settings.get(name)
    ]
    return replace(fitted, graph=replace(graph, notes=[*graph.notes, *uses, *surprises]))

"""The files that ``gnan fit`` and ``gnan predict`` write."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gnan_lib.files import atomic, together
from gnan_lib.own.comparison import Comparison
from gnan_lib.own.report import page
from gnan_lib.own.tables import as_csv
from gnan_lib.training.fit import Fitted, check_replaceable

# How our own files begin, in this release and the ones before it.
_PREDICTIONS = r'^"id","label","prediction","confidence","split","p\('
_REPORT = r'^<!doctype html>\s+<html lang="en"><head>.*<title>[^<]* on your graph</title>'


def _predictions(fitted: Fitted) -> bytes:
    graph, problem = fitted.graph, fitted.problem
    parts = {"train": problem.train, "val": problem.val, "test": problem.test}
    part = {node: name for name, nodes in parts.items() for node in nodes.tolist()}
    rows: list[list[Any]] = [["id", "label", "prediction", "confidence", "split"]]
    rows[0] += [f"p({name})" for name in fitted.classes]
    shares = fitted.probabilities.double().round(decimals=4).tolist()
    pairs = zip(graph.y.tolist(), fitted.predictions.tolist(), strict=True)
    for node, (given, predicted) in enumerate(pairs):
        labels = [graph.classes[given] if given >= 0 else "", fitted.classes[predicted]]
        names = map(str, [graph.ids[node], *labels])
        rows.append([*names, shares[node][predicted], part.get(node, ""), *shares[node]])
    return as_csv(rows).encode()


def _is_ours(path: Path, sign: str) -> bool:
    with path.open("rb") as file:
        return bool(re.search(sign.encode(), file.read(1000)))


def check_file(path: Path, sign: str, inputs: Sequence[Path] = ()) -> None:
    """Refuse to overwrite an input, or a file whose beginning lacks the pattern ``sign``."""
    if not path.exists():
        return
    if any(other.exists() and path.samefile(other) for other in inputs):
        raise FileExistsError(f"{path} is an input, and would be lost. Choose another folder.")
    if not _is_ours(path, sign):
        raise FileExistsError(
            f"{path} is not part of an earlier result. Move it, or choose another folder."
        )


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder in which saving would overwrite an input, or what is no earlier result."""
    check_file(folder / "predictions.csv", _PREDICTIONS, inputs)
    check_file(folder / "report.html", _REPORT, inputs)
    check_replaceable(folder / "model")


def save(comparison: Comparison, folder: Path | str) -> list[Path]:
    """Write ``predictions.csv``, ``model/`` and ``report.html``, all or none, and return them."""
    fitted, folder = comparison.fitted, Path(folder)
    check_folder(folder, fitted.graph.files)
    with together(folder) as scratch:
        (scratch / "predictions.csv").write_bytes(_predictions(fitted))
        fitted.save(scratch / "model")
        (scratch / "report.html").write_text(page(comparison), encoding="utf-8")
    return [folder / name for name in ("predictions.csv", "model", "report.html")]


def save_predictions(fitted: Fitted, folder: Path) -> Path:
    """Write ``predictions.csv`` alone, but not over the one that a report describes."""
    check_file(path := folder / "predictions.csv", _PREDICTIONS, fitted.graph.files)
    if path.exists() and (report := folder / "report.html").is_file() and _is_ours(report, _REPORT):
        raise FileExistsError(
            f"{path} belongs to a result of gnan fit, and would be lost. Choose another folder."
        )
    with atomic(path) as scratch:
        scratch.write_bytes(_predictions(fitted))
    return path
